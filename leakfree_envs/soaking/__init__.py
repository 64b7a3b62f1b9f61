"""The path under which pickles name `SoakResult`."""
