# Part of _raster.pyx: steps 3 and 4, from the visible ends to pixels.

cdef uint64_t EACH_LANE = 0x0001000100010001  # four scan lines fit one word, 16 bits apart


cdef void fill(const Picture* picture, uint8_t* out) noexcept nogil:
    """Work down in bands, whose changes stay in the CPU's nearest cache."""
    cdef int top = 0, bottom
    while top < picture.height:
        bottom = min(top + BAND, picture.height)
        memset(picture.changes, 0, BAND * (picture.width + SPILL) * sizeof(uint64_t))
        add_changes(picture, top, bottom)
        sum_rows(picture, bottom - top, out + 3 * top * picture.width)
        top = bottom


cdef void add_changes(const Picture* picture, int top, int bottom) noexcept nogil:
    cdef int number, row
    cdef Traced traced
    cdef const Ends* ends
    cdef uint64_t* changes
    for number in range(1, picture.count):
        traced = picture.traced[number]
        for row in range(max(traced.top, top), min(traced.bottom, bottom)):
            ends = &picture.ends[traced.ends + row]
            changes = picture.changes + (row - top) * (picture.width + SPILL)
            add_side(picture.traced, traced.color, changes, ends.start, ends.under_start, 1)
            add_side(picture.traced, traced.color, changes, ends.stop, ends.under_stop, -1)


cdef inline void add_side(
    const Traced* traced, uint64_t color, uint64_t* changes,
    const int16_t* positions, const int16_t* under, int64_t sign,
) noexcept nogil:
    # A change may be negative: it wraps around, and the running sum wraps back.
    cdef int line
    cdef uint64_t change, beneath = under[0] * EACH_LANE
    if (lanes(under) ^ beneath) | (lanes(under + 4) ^ beneath):
        for line in range(LINES):
            add_end(changes, positions[line], (color - traced[under[line]].color) * sign)
        return
    change = (color - traced[under[0]].color) * sign
    if change != 0 and not add_steep_side(changes, positions, change):
        for line in range(LINES):
            add_end(changes, positions[line], change)


cdef inline void add_end(uint64_t* changes, size_t position, uint64_t change) noexcept nogil:
    cdef uint64_t beyond = change * (position % STEPS)
    changes[position // STEPS] += change * STEPS - beyond
    changes[position // STEPS + 1] += beyond


cdef inline bint add_steep_side(
    uint64_t* changes, const int16_t* positions, uint64_t change
) noexcept nogil:
    """Do what `add_end` would for every line at once, if they all fall within two pixels."""
    cdef size_t pixel = <size_t>min(positions[0], positions[LINES - 1]) // STEPS
    cdef uint64_t upper = lanes(positions) - pixel * STEPS * EACH_LANE
    cdef uint64_t lower = lanes(positions + 4) - pixel * STEPS * EACH_LANE
    if (upper | lower) & ~((2 * STEPS - 1) * EACH_LANE):
        return False
    cdef uint64_t third = lane_sum(into_second_pixel(upper) + into_second_pixel(lower))
    cdef uint64_t first = LINES * STEPS - lane_sum(upper + lower) + third
    changes[pixel] += change * first
    changes[pixel + 1] += change * (LINES * STEPS - first - third)
    changes[pixel + 2] += change * third
    return True


cdef inline uint64_t lanes(const int16_t* four) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, four, sizeof(word))
    return word


cdef inline uint64_t lane_sum(uint64_t word) noexcept nogil:
    return word * EACH_LANE >> 48


cdef inline uint64_t into_second_pixel(uint64_t offsets) noexcept nogil:
    """In each lane, max(offset - STEPS, 0)."""
    cdef uint64_t there = offsets & STEPS * EACH_LANE
    return offsets & (there - there // STEPS)


cdef void sum_rows(const Picture* picture, int rows, uint8_t* out) noexcept nogil:
    cdef const uint64_t* changes = picture.changes
    # A truncating filter, which `darken` imitates, takes less from mixed pixels than flat ones.
    cdef uint64_t rounding = GREY * (240 if picture.darken else 128)
    cdef uint64_t total, first = picture.traced[0].color * LINES * STEPS + rounding
    cdef Py_ssize_t row, x, done, width = picture.width
    for row in range(rows):
        total = first
        done = sum_row_avx2(changes, width, &total, out) if picture.avx2 else 0
        for x in range(done, width):
            total += changes[x]
            out[3 * x], out[3 * x + 1], out[3 * x + 2] = total >> 8, total >> 24, total >> 40
        changes += width + SPILL
        out += 3 * width
