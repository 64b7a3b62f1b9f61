# The kernel's members that tell what touches what, and what a ray hits.


cdef class Sensing(Stepping):
    cdef inline const int32_t* numbers_of(self, int fixture) noexcept:
        """In the scene: the fixture's, and then its body's."""
        return &self.fixtures[self.ground_count + fixture, 0]

    cdef inline bint is_among(self, int fixture, const int32_t* parts, Py_ssize_t count) noexcept:
        cdef const int32_t* numbers = self.numbers_of(fixture)
        cdef Py_ssize_t i
        for i in range(count):
            if parts[i] == numbers[0] or parts[i] == numbers[1]:
                return True
        return count < 0

    cdef int list_touching(self, const BatchWorld* world) except -1:
        """Adds to `touching`."""
        cdef size_t known = self.touching.size(), count = engine.contacts(world, NULL, 0)
        self.touching.resize(known + count)
        engine.contacts(world, self.touching.data() + known, count)
        return 0

    def met(self, str what, const Py_ssize_t[:] rows, const int32_t[::1] parts, const int32_t[::1] others):
        result = np.zeros((rows.shape[0], parts.shape[0]), np.uint8)
        cdef uint8_t[:, ::1] out = result
        cdef bint is_touching = what == "touching", began = what != "ended"
        cdef Py_ssize_t i, j, other_count = -1 if others is None else others.shape[0]
        cdef const int32_t* other_parts = &others[0] if other_count > 0 else NULL
        cdef BatchWorld** worlds = self.worlds()
        cdef size_t k
        cdef Event event
        for i in range(rows.shape[0]):
            self.touching.clear()
            if is_touching:
                self.list_touching(worlds[rows[i]])
            for k in range(self.touching.size() if is_touching else self.shown[rows[i]]):
                if is_touching:
                    event = Event(self.touching[k].fixture, self.touching[k].other, True)
                else:
                    event = self.logs[rows[i]][k]
                for j in range(parts.shape[0] if event.began == began else 0):
                    out[i, j] |= (
                        self.is_among(event.a, &parts[j], 1)
                        and self.is_among(event.b, other_parts, other_count)
                    ) or (
                        self.is_among(event.b, &parts[j], 1)
                        and self.is_among(event.a, other_parts, other_count)
                    )
        return result.view(FLAG)

    cdef void name_pair(self, vector[Py_ssize_t]& names, Py_ssize_t world, int a, int b) except *:
        names.push_back(world)
        cdef int column
        for column in range(2):
            names.push_back(self.numbers_of(a)[column])
            names.push_back(self.numbers_of(b)[column])

    cdef columns_of(self, vector[Py_ssize_t]& names, int width):
        copied = bytearray((<char*>names.data())[:names.size() * sizeof(Py_ssize_t)]) if names.size() else b""
        return np.frombuffer(copied, np.intp).reshape(-1, width).T.copy()

    def events(self):
        cdef vector[Py_ssize_t] names
        cdef Py_ssize_t row
        cdef size_t k
        cdef Event event
        self.worlds()
        for row in range(self.count):
            for k in range(self.shown[row] if self.is_active[row] else 0):
                event = self.logs[row][k]
                self.name_pair(names, row, event.a, event.b)
                names.push_back(event.began)
        return self.columns_of(names, 6)

    def contacts(self):
        cdef vector[Py_ssize_t] names
        cdef BatchWorld** worlds = self.worlds()
        cdef Py_ssize_t row
        cdef size_t k, known
        self.touching.clear()
        for row in range(self.count):
            known = self.touching.size()
            if self.is_active[row]:
                self.list_touching(worlds[row])
            for k in range(known, self.touching.size()):
                self.name_pair(names, row, self.touching[k].fixture, self.touching[k].other)
        cdef size_t size = self.touching.size() * sizeof(BatchContact)
        copied = (<char*>self.touching.data())[:size] if size else b""
        return self.columns_of(names, 5), np.frombuffer(copied, CONTACT)

    def cast(
        self, const Py_ssize_t[:] rows, const double[:, :, :] starts, const double[:, :, :] ends,
        unsigned mask
    ):
        self.check("start", rows, starts, -largest)
        self.check("end", rows, ends, -largest)
        cdef Py_ssize_t i, j, count = starts.shape[1]
        shape = (rows.shape[0], count)
        results = np.ones(shape), np.zeros((*shape, 2)), np.full(shape, -1, np.intp), np.full(shape, -1, np.intp)
        cdef double[:, ::1] fractions = results[0]
        cdef double[:, :, ::1] normals = results[1]
        cdef Py_ssize_t[:, ::1] bodies = results[2], fixtures = results[3]
        cdef vector[BatchVec] points = vector[BatchVec](2 * count)
        cdef vector[BatchHit] hits = vector[BatchHit](count)
        cdef BatchWorld** worlds = self.worlds()
        for i in range(rows.shape[0]):
            if not self.is_active[rows[i]]:
                continue
            for j in range(count):
                points[j], points[count + j] = vector_at(starts, i, j), vector_at(ends, i, j)
            engine.cast_rays(worlds[rows[i]], points.data(), points.data() + count, count, mask, hits.data())
            for j in range(count):
                if hits[j].fixture != BATCH_MAX_FIXTURES:
                    fractions[i, j] = hits[j].fraction
                    normals[i, j, 0], normals[i, j, 1] = hits[j].normal.x, hits[j].normal.y
                    fixtures[i, j] = self.numbers_of(hits[j].fixture)[0]
                    bodies[i, j] = self.numbers_of(hits[j].fixture)[1]
        return results

    def outlines(self, Py_ssize_t index):
        cdef BatchVec corners[<int>BATCH_MAX_CORNERS]
        cdef float radius = 0
        cdef int i, fixture, count
        found = []
        for i in range(self.fixtures.shape[0]):
            fixture = ~i if i < self.ground_count else i - self.ground_count
            count = engine.outline(self.sound(index), fixture, corners, &radius)
            if count:
                points = np.array([(corners[k].x, corners[k].y) for k in range(count)])
                found.append((self.numbers_of(fixture)[0], points, radius))
        return found
