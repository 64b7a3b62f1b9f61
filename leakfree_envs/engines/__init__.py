"""The only code that makes or frees the native objects of Box2D, pyglet and Panda3D."""
