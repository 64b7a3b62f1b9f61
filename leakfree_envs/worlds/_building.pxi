# Builds a world from a scene's tables, with some of their numbers replaced.

cdef cppclass Replacement:
    vector[int32_t] places  # of each copy, end to end
    vector[float] values  # for each world
    size_t size  # of one copy


@cython.final
cdef class Builder:
    cdef const float[::1] given
    cdef vector[float] numbers  # a copy, which is left as it was found
    cdef const BatchSettings* settings
    cdef const BatchBodyDef* bodies
    cdef const BatchFixtureDef* fixtures
    cdef const BatchJointDef* joints
    cdef const BatchVec* points
    cdef const float* presence
    cdef int body_count, fixture_count, joint_count

    def __cinit__(self, tables):
        self.given, starts = tables.joined()
        self.numbers.assign(&self.given[0], &self.given[0] + self.given.shape[0])
        cdef float* first = self.numbers.data()
        self.settings = <BatchSettings*>(first + <size_t>starts["settings"])
        self.bodies = <BatchBodyDef*>(first + <size_t>starts["bodies"])
        self.fixtures = <BatchFixtureDef*>(first + <size_t>starts["fixtures"])
        self.joints = <BatchJointDef*>(first + <size_t>starts["joints"])
        self.points = <BatchVec*>(first + <size_t>starts["points"])
        self.presence = first + <size_t>starts["presence"]
        self.body_count, self.joint_count = tables.size("bodies"), tables.size("joints")
        self.fixture_count = tables.size("fixtures")

    cdef void build(self, BatchWorld* world, vector[Replacement]& changes, size_t row) noexcept:
        cdef Replacement* change
        cdef size_t j, k
        cdef int i
        for j in range(changes.size()):
            change = &changes[j]
            for k in range(change.places.size()):
                self.numbers[change.places[k]] = change.values[
                    row * change.size + (k if k < change.size else k % change.size)
                ]
        engine.clear(world, self.settings)
        for i in range(self.body_count):
            engine.add_body(world, &self.bodies[i])
        for i in range(self.fixture_count):
            engine.add_fixture(world, &self.fixtures[i], self.points)
        for i in range(self.joint_count):
            engine.add_joint(world, &self.joints[i])
        cdef int moving = 0, ground = 0
        for i in range(self.body_count):
            if not self.presence[i]:
                engine.remove_body(world, ~ground if self.bodies[i].is_ground else moving, False)
            ground += self.bodies[i].is_ground
            moving += not self.bodies[i].is_ground
        for j in range(changes.size()):
            for i in changes[j].places:
                self.numbers[i] = self.given[i]


def can_build(tables, int fixture):
    cdef Builder scene = Builder(tables)
    cdef BatchFixtureDef part
    cdef int i, body = scene.fixtures[fixture].fixture.body, moving = 0
    cdef BatchWorld* world = engine.create_world()
    if world == NULL:
        raise MemoryError("no memory for a world")
    engine.clear(world, scene.settings)
    for i in range(scene.body_count):
        if (body < 0) == scene.bodies[i].is_ground and (body < 0 or moving == body):
            engine.add_body(world, &scene.bodies[i])
            break
        moving += not scene.bodies[i].is_ground
    for i in range(fixture if body < 0 else 0, fixture + 1):
        part = scene.fixtures[i]
        if part.fixture.body == body:
            part.fixture.body = ~0 if body < 0 else 0
            engine.add_fixture(world, &part, scene.points)
    cdef bint is_sound = world.fault == BATCH_SOUND
    engine.destroy_world(world)
    return is_sound
