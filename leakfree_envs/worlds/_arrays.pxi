# The kernel's members that read bodies and joints into arrays, and change them from arrays.

cdef enum:  # the vectors come first
    POSITION, VELOCITY, CENTER, ROTATION, ANGLE, SPIN, MASS, INERTIA, AWAKE, PRESENT
    JOINT_POSITION, JOINT_SPEED
cdef dict READINGS = {name: i for i, name in enumerate(
    "position velocity center rotation angle spin mass inertia awake present joint_position "
    "joint_speed".split()
)}

cdef enum:
    FORCE, IMPULSE, TORQUE, ANGULAR_IMPULSE, PLACE, MOTION, MOTOR
cdef dict CHANGES = {  # and the name and the shape of an item of each of their two arrays
    "force": (FORCE, "force", (2,), "at", (2,)),
    "impulse": (IMPULSE, "impulse", (2,), "at", (2,)),
    "torque": (TORQUE, "torque", (), None, ()),
    "angular_impulse": (ANGULAR_IMPULSE, "impulse", (), None, ()),
    "place": (PLACE, "position", (2,), "angle", ()),
    "motion": (MOTION, "velocity", (2,), "spin", ()),
    "motor": (MOTOR, "speed", (), "strength", ()),
}

cdef tuple BODY = ("body",), DRIVEN = ("hinge", "slider"), JOINT = (*DRIVEN, "rod", "weld")
cdef tuple SOLID = ("body", "ground", "fixture")


cdef void read_column(
    BatchWorld** worlds, Rows& rows, int index, int reading, double* out, size_t stride
) noexcept:
    cdef BatchBody like
    cdef const float* number = (
        &like.pose.position.x if reading == POSITION else &like.velocity.x if reading == VELOCITY
        else &like.center.x if reading == CENTER else &like.pose.sin if reading == ROTATION
        else &like.angle if reading == ANGLE else &like.spin
    )
    cdef Py_ssize_t row, offset = number - <float*>&like
    cdef BatchVec found
    if reading < MASS:
        offset += index * (sizeof(BatchBody) // sizeof(float))
        for row in rows:
            number = <float*>worlds[row].bodies + offset
            out[0] = number[0]
            if reading < ANGLE:
                out[1] = number[1]
            out += stride
        return
    for row in rows:
        if reading >= JOINT_POSITION:
            found = engine.measure_joint(worlds[row], index)
            out[0] = found.x if reading == JOINT_POSITION else found.y
        elif reading < AWAKE:
            found = engine.weigh(worlds[row], index)
            out[0] = found.x if reading == MASS else found.y
        elif reading == AWAKE:
            out[0] = worlds[row].bodies[index].awake
        else:
            out[0] = not worlds[row].bodies[index].removed
        out += stride


cdef class Arrays(Stepping):
    cdef dict known  # the parts that have passed for some kinds, each with its index

    def __cinit__(self):
        self.known = {}

    @cython.final
    cdef tuple find(self, vector[int32_t]& indices, parts, tuple kinds):
        """Gives the shape of the lists that they came in. A solid keeps its number in the scene."""
        cdef tuple known, shape = None
        if isinstance(parts, (list, tuple)):
            for part in parts:
                inner = self.find(indices, part, kinds)
                if shape is not None and inner != shape:
                    raise ValueError(f"the lists in {parts} must be of one length")
                shape = inner
            return (len(parts), *(shape or ()))
        known = self.known.get((parts, id(kinds))) if isinstance(parts, int) else None
        if known is None or known[0] is not parts:
            index = self.catalog.entry(parts, kinds).indices[0]
            known = self.known[parts, id(kinds)] = parts, int(parts) if kinds is SOLID else index
        indices.push_back(known[1])
        return ()

    def read(self, str what, parts, which):
        cdef Rows rows
        cdef vector[int32_t] indices
        cdef int reading = READINGS[what]
        choose(rows, which, self.count)
        axes = self.find(indices, parts, JOINT if reading >= JOINT_POSITION else BODY)
        shape = (rows.size(), *axes)
        result = new_array((*shape, 2) if reading < ANGLE else shape)
        cdef double* out = <double*>data_of(result)
        cdef BatchWorld** worlds = self.worlds()
        cdef Py_ssize_t row
        for row in rows:
            if worlds[row].fault == BATCH_NO_MEMORY:  # it may lack some parts
                self.refuse(worlds[row], row)
        cdef size_t size = 2 if reading < ANGLE else 1, column
        for column in range(indices.size()):
            read_column(
                worlds, rows, indices[column], reading, out + size * column, size * indices.size()
            )
        return result

    def change(self, str what, parts, first, second, bint wake, which):
        cdef int index, kind
        kind, first_name, first_item, second_name, second_item = CHANGES[what]
        cdef bint has_first = first is not None, has_second = second is not None
        if not has_first and (kind < PLACE or not has_second):
            wanted = first_name if kind < PLACE else f"{first_name} or {second_name}"
            raise TypeError(f"this needs a {wanted}")
        cdef Rows rows
        cdef vector[int32_t] indices
        cdef vector[float] a, b
        choose(rows, which, self.count)
        shape = (rows.size(), *self.find(indices, parts, DRIVEN if kind == MOTOR else BODY))
        if has_first:
            take(a, first_name, first, shape + first_item, Range(-largest, &rows, self.is_active))
        if has_second:
            take(b, second_name, second, shape + second_item,
                 Range(0 if kind == MOTOR else -largest, &rows, self.is_active))
        self.require_sound(rows)

        cdef Py_ssize_t row, i = 0
        cdef BatchWorld** worlds = self.worlds()
        cdef BatchWorld* world
        for row in rows:
            if not self.is_active[row]:
                i += indices.size()
                continue
            world = worlds[row]
            for index in indices:
                if kind == MOTOR:
                    engine.set_motor(
                        world, index, a[i] if has_first else world.joints[index].motor_speed,
                        b[i] if has_second else world.joints[index].motor_strength
                    )
                elif kind == FORCE and has_second:
                    engine.apply_force(world, index, vector_at(a, i), vector_at(b, i), wake)
                elif kind == FORCE:
                    engine.apply_force_to_center(world, index, vector_at(a, i), wake)
                elif kind == IMPULSE:
                    engine.apply_linear_impulse(
                        world, index, vector_at(a, i),
                        vector_at(b, i) if has_second else world.bodies[index].center, wake
                    )
                elif kind == TORQUE:
                    engine.apply_torque(world, index, a[i], wake)
                elif kind == ANGULAR_IMPULSE:
                    engine.apply_angular_impulse(world, index, a[i], wake)
                elif kind == PLACE:
                    engine.set_transform(
                        world, index,
                        vector_at(a, i) if has_first else world.bodies[index].pose.position,
                        b[i] if has_second else world.bodies[index].angle
                    )
                else:
                    if has_first:
                        engine.set_velocity(world, index, vector_at(a, i))
                    if has_second:
                        engine.set_spin(world, index, b[i])
                i += 1

    def remove(self, parts, which):
        cdef Rows rows
        cdef vector[int32_t] indices
        choose(rows, which, self.count)
        self.find(indices, parts, BODY)
        cdef BatchWorld* world
        cdef Py_ssize_t row
        cdef int index, known
        for row in rows:
            if self.is_active[row]:
                world = self.sound(row)
                known = world.event_count
                for index in indices:
                    engine.remove_body(world, index, True)
                self.log_events(row, world, known)
