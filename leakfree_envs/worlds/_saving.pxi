# The kernel's members that turn a world into bytes and back. All numbers are little-endian:
# how many events there are, and how many are shown; each event's three; and the engine's bytes.


@cython.final
cdef class Kernel(Sensing):
    def save(self, Py_ssize_t index):
        cdef BatchWorld* world = self.sound(index)
        cdef vector[uint8_t] saved = vector[uint8_t](engine.save(world, NULL, 0))
        engine.save(world, saved.data(), saved.size())
        cdef vector[Event] log = self.logs[index]
        head = struct.pack("<II", log.size(), self.shown[index])
        events = b"".join([struct.pack("<hh?", event.a, event.b, event.began) for event in log])
        return head + events + (<char*>saved.data())[:saved.size()]

    def load(self, Py_ssize_t index, bytes state):
        cdef vector[Event] log
        cdef int moving_bodies = self.catalog.tables.counts["moving bodies"]
        cdef Py_ssize_t moving = self.fixtures.shape[0] - self.ground_count
        try:
            count, shown = struct.unpack_from("<II", state)
            events = list(struct.iter_unpack("<hh?", state[8 : 8 + 5 * count]))
        except struct.error:
            raise ValueError("it ends too soon") from None
        for a, b, began in events:
            if not (0 <= a < moving and -self.ground_count <= b < moving):
                raise ValueError("it is of another scene")
            log.push_back(Event(a, b, began))
        if not shown <= count == len(events):
            raise ValueError("it ends too soon")

        cdef Py_ssize_t row = self.count if index < 0 else index, start = 8 + 5 * count
        cdef BatchWorld* world = self.worlds()[row]
        cdef const char* refusal = engine.load(
            world, <const uint8_t*>state + start, len(state) - start
        )
        if refusal and index >= 0:  # the spare took these bytes
            world.fault = BATCH_NO_MEMORY
            raise MemoryError(refusal.decode())
        if refusal:
            raise ValueError(refusal.decode())
        if (
            world.body_count + world.ground_body_count != self.builder.body_count
            or world.body_count != moving_bodies
            or world.joint_count != self.builder.joint_count
            or world.fixture_count != moving
            or world.ground_count != self.ground_count
        ):
            raise ValueError("it is of another scene")
        self.logs[row], self.shown[row] = log, shown
