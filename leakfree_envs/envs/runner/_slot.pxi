# One env of a batch: its steps, fields, random generator and saved state.

cdef class Slot:
    def __cinit__(self, Batch batch not None, Py_ssize_t index):
        if not 0 <= index < batch.count:
            raise IndexError(f"there is no env {index} among {batch.count}")
        self.batch, self.index, self.env = batch, index, &batch.native.envs[index]

    cdef Task* task(self) except NULL:
        self.batch.require_idle()
        return self.env.task.get()

    cdef World world(self) except *:
        self.batch.require_idle()
        self.batch.require_running(self.index)
        return self.env.world

    @property
    def name(self):
        return self.task().name().decode()

    @property
    def started(self):
        return self.env.started

    @property
    def running(self):
        return self.env.running

    @property
    def episode(self):
        return self.env.episode

    def copy_task(self):
        return own_task(self.task().copy().release(), self.batch.shape, self.batch.dtype)

    @property
    def seed(self):
        return self.batch.seeds[self.index]

    @seed.setter
    def seed(self, seed):
        self.batch.seeds[self.index] = seed

    @property
    def generator(self):
        self.batch.require_idle()
        return self.batch.generators[self.index][0]

    @generator.setter
    def generator(self, generator):
        self.batch.require_idle()
        if generator is None:
            bits = None
        elif isinstance(generator, np.random.Generator):
            bits = generator.bit_generator
        elif isinstance(generator, np.random.RandomState):
            bits = generator._bit_generator
        else:
            raise TypeError(
                f"np_random must be a NumPy Generator or RandomState, not {generator!r}"
            )
        cdef void* state = NULL
        cdef dict owners = self.batch.env_of_generator
        if owners.get(bits, self.index) != self.index:
            raise ValueError(
                f"env {owners[bits]} has this generator, and envs that step together cannot share "
                "one: give each its own, or seed them with reset(seed=...)"
            )
        owners.pop(self.batch.generators[self.index][1], None)
        if bits is not None:
            state, owners[bits] = PyCapsule_GetPointer(bits.capsule, "BitGenerator"), self.index
        self.env.random.bits = <BitGenerator*>state
        self.batch.generators[self.index] = generator, bits

    @property
    def bit_generator(self):
        self.batch.require_idle()
        if not self.env.random.bits:
            self.generator = np.random.default_rng()
        return self.batch.generators[self.index][1]

    def begin(self):
        self.bit_generator  # makes one if there is none
        if not self.env.world.state:
            raise ValueError("the env has no world")
        self.batch.busy = True
        try:
            self.env.begin(False)
        finally:
            self.batch.busy = False
        self.batch.report_failure(self.index)

    def step(self, action):
        cdef Batch batch = self.batch
        cdef Env* env = self.env
        cdef void* pixels
        if not env.random.bits:
            self.bit_generator  # makes one
        self.world()
        batch.busy = True
        try:
            take_action(env, action)
            batch.native.step_one(env[0])
            batch.report_failure(self.index)
            observation = new_array(batch.shape, batch.dtype)
            pixels = data_of(observation)
            if batch.native.row_bytes > WORTH_THE_GIL:
                with nogil:
                    env.task.get().observe(env.world, pixels)
            else:
                env.task.get().observe(env.world, pixels)
        finally:
            batch.busy = False
        cdef Outcome* outcome = &env.outcome
        cdef object reward = outcome.reward
        if outcome.precision != Precision.python:
            reward = REWARD_TYPES[<int>outcome.precision](reward)
        info = {} if outcome.info < 0 else {batch.info_key: outcome.info == 1}
        return observation, reward, outcome.terminated, outcome.truncated, info

    def read(self, str name not None):
        return read_field(self, name)

    def write(self, str name not None, value):
        cdef Field field
        cdef vector[double] numbers
        if type(value) in PLAIN_NUMBERS and -1e300 < value < 1e300:  # NumPy is slow on these
            numbers.push_back(value)
        else:
            given = np.asarray(value)
            if given.dtype.kind not in "fiub":
                raise ValueError(f"{name} cannot be {value!r}")
            numbers = given.reshape(-1).tolist()
        self.batch.require_idle()
        field = field_named(self.env[0], name.encode())
        if numbers.size() != field.count:
            raise ValueError(f"{name} takes {field.count} numbers, not {value!r}")
        cdef size_t i
        for i in range(field.count):
            if field.type == c"?":
                numbers[i] = numbers[i] != 0
            elif not (admits(field, numbers[i]) and fits(field.type, numbers[i])):
                raise ValueError(f"{name} cannot be {value!r}")
        for i in range(field.count):
            put_number(field, i, numbers[i])
        self.env.space = self.task().action_space()
        if self.env.running:
            self.env.world.set_gravity(self.task().world_gravity)

    def physics(self):
        self.batch.require_idle()
        cdef vector[Field] fields = fields_of(self.env[0])
        return {
            field.name.decode(): (number_in(field), field.lowest, field.highest)
            for field in fields
            if field.role == Role.physics
        }

    def check_level(self, tuple parts):
        cdef CheckedLevel level = CheckedLevel(parts)
        self.task().check(level.native.get()[0])
        return level

    def set_level(self, CheckedLevel level, bint for_autoresets):
        self.batch.require_idle()
        cdef shared_ptr[Level] native
        if level is not None:
            native = level.native
        if for_autoresets:
            self.env.autoreset_level = native
        else:
            self.env.reset_level = native

    def readings(self):
        return self.batch.read(self.index, 1, False)

    def poses(self):
        cdef BatchWorld* world = self.world().state
        return [
            (world.bodies[i].pose.position.x, world.bodies[i].pose.position.y,
             world.bodies[i].angle)
            for i in range(world.body_count)
        ]

    def save(self):
        self.world()
        if self.batch.storage is None:
            raise TypeError("a Box2D world cannot be saved")
        return <bytes>save(self.env[0])

    def rehearse_load(self, bytes state not None, int format):
        self.batch.require_idle()
        if self.batch.storage is None:
            raise TypeError("the env has no storage to load into")
        rehearse_load(self.env[0], self.batch.spare, state, len(state), format)

    def load(self, bytes state not None, int format):
        self.batch.require_idle()
        if self.batch.storage is None:
            raise TypeError("the env has no storage to load into")
        load(self.env[0], state, len(state), format)


cdef class CheckedLevel:
    def __cinit__(self, tuple parts not None):
        cdef const double[::1] numbers
        cdef LevelPart* part
        self.parts = parts
        self.native.reset(new Level())
        for index in range(min(len(parts), self.native.get().size())):
            if parts[index] is not None:
                part = &self.native.get()[0][index]
                numbers, part.corner_counts = parts[index]
                part.given = True
                part.numbers.resize(numbers.shape[0])
                if numbers.shape[0]:
                    memcpy(part.numbers.data(), &numbers[0], numbers.shape[0] * sizeof(double))


cdef class TaskField:
    cdef readonly str _name

    def __set_name__(self, owner, name):
        self._name = name

    def __get__(self, env, owner):
        return self if env is None else read_field(<Slot?>env._slot, self._name)

    def __set__(self, env, value):
        env._slot.write(self._name, value)

    def __delete__(self, env):
        raise AttributeError(f"{self._name} cannot be deleted: assign to it")


cdef object read_field(Slot slot, str name):
    slot.batch.require_idle()
    cdef Field field = field_named(slot.env[0], PyUnicode_AsUTF8AndSize(name, NULL))
    if not field.is_array:
        return number_in(field)
    values = new_array(field.count, chr(field.type))
    if field.count:
        memcpy(data_of(values), field.data, field.count * field.width)
    return values


cdef object number_in(const Field& field):
    if field.type == c"d":
        return (<double*>field.data)[0]
    if field.type == c"f":
        return (<float*>field.data)[0]
    if field.type == c"i":
        return (<int32_t*>field.data)[0]
    if field.type == c"?":
        return (<bool*>field.data)[0]
    return (<uint8_t*>field.data)[0]


cdef bint fits(char type, double value) noexcept:
    if type == c"i":
        return fabs(value) < 2e9 and value == <int32_t>value
    if type == c"B":
        return 0 <= value <= 255 and value == <uint8_t>value
    return type == c"d" or fabs(value) < 3e38


cdef void put_number(const Field& field, size_t index, double value) noexcept:
    if field.type == c"d":
        (<double*>field.data)[index] = value
    elif field.type == c"f":
        (<float*>field.data)[index] = <float>value
    elif field.type == c"i":
        (<int32_t*>field.data)[index] = <int32_t>value
    else:
        (<uint8_t*>field.data)[index] = <uint8_t>value
