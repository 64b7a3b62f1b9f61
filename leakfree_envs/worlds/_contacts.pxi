# The kernel's members that tell what touches what, and what a ray hits.


cdef class Sensing(Arrays):
    cdef const int32_t[:, ::1] fixtures
    cdef int ground_count
    cdef vector[BatchContact] touching

    def __cinit__(self):
        self.fixtures = self.catalog.fixtures
        self.ground_count = self.catalog.tables.counts["fixtures on the ground"]

    @cython.final
    cdef inline const int32_t* numbers_of(self, int fixture) noexcept:
        """In the scene: the fixture's, and then its body's."""
        return &self.fixtures[self.ground_count + fixture, 0]

    @cython.final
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

    def met(self, str what, part, other, which):
        cdef Rows rows
        cdef vector[int32_t] parts, others
        choose(rows, which, self.count)
        result = np.zeros((rows.size(), *self.find(parts, part, SOLID)), FLAG)
        if other is not None:
            self.find(others, other, SOLID)
        cdef uint8_t* out = <uint8_t*>data_of(result)
        cdef bint is_touching = what == "touching", began = what != "ended"
        cdef Py_ssize_t i, j, count = parts.size()
        cdef Py_ssize_t other_count = -1 if other is None else <Py_ssize_t>others.size()
        cdef const int32_t* other_parts = others.data()
        cdef BatchWorld** worlds = self.worlds()
        cdef size_t k
        cdef Event event
        for i in range(<Py_ssize_t>rows.size()):
            self.touching.clear()
            if is_touching:
                self.list_touching(worlds[rows[i]])
            for k in range(self.touching.size() if is_touching else self.shown[rows[i]]):
                if is_touching:
                    event = Event(self.touching[k].fixture, self.touching[k].other, True)
                else:
                    event = self.logs[rows[i]][k]
                for j in range(count if event.began == began else 0):
                    out[i * count + j] |= (
                        self.is_among(event.a, &parts[j], 1)
                        and self.is_among(event.b, other_parts, other_count)
                    ) or (
                        self.is_among(event.b, &parts[j], 1)
                        and self.is_among(event.a, other_parts, other_count)
                    )
        return result

    cdef int name_pair(self, vector[Py_ssize_t]& names, Py_ssize_t world, int a, int b) except -1:
        names.push_back(world)
        cdef int column
        for column in range(2):
            names.push_back(self.numbers_of(a)[column])
            names.push_back(self.numbers_of(b)[column])
        return 0

    cdef columns_of(self, vector[Py_ssize_t]& names, int width):
        copied = new_array(names.size(), INDEX)
        if not names.empty():
            memcpy(data_of(copied), names.data(), names.size() * sizeof(Py_ssize_t))
        return copied.reshape(-1, width).T.copy()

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

    def cast(self, start, end, tuple rays, unsigned mask, which):
        cdef Rows rows
        cdef vector[float] starts, ends
        choose(rows, which, self.count)
        shape = (rows.size(), *rays)
        take(starts, "start", start, (*shape, 2), Range(-largest, &rows, self.is_active))
        take(ends, "end", end, (*shape, 2), Range(-largest, &rows, self.is_active))
        results = (
            np.ones(shape), np.zeros((*shape, 2)),
            np.full(shape, -1, INDEX), np.full(shape, -1, INDEX),
        )
        cdef size_t i, j, first, count = results[0][:1].size
        cdef vector[BatchHit] hits = vector[BatchHit](count)
        cdef double* fractions = <double*>data_of(results[0])
        cdef double* normals = <double*>data_of(results[1])
        cdef Py_ssize_t* bodies = <Py_ssize_t*>data_of(results[2])
        cdef Py_ssize_t* fixtures = <Py_ssize_t*>data_of(results[3])
        cdef const BatchHit* hit
        for i in range(rows.size()):
            if not self.is_active[rows[i]]:
                continue
            first = i * count
            engine.cast_rays(
                self.sound(rows[i]), <BatchVec*>starts.data() + first,
                <BatchVec*>ends.data() + first, count, mask, hits.data()
            )
            for j in range(first, first + count):
                hit = &hits[j - first]
                if hit.fixture != BATCH_MAX_FIXTURES:
                    fractions[j] = hit.fraction
                    normals[2 * j], normals[2 * j + 1] = hit.normal.x, hit.normal.y
                    fixtures[j] = self.numbers_of(hit.fixture)[0]
                    bodies[j] = self.numbers_of(hit.fixture)[1]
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
