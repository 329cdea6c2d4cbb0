# Checked views of the arrays of records that come with every batch. Cython's typed views spell out
# and compare each field whenever they are made, which takes longer than a small batch does.
# A view is valid while the caller holds its array.

from cpython.buffer cimport PyBUF_ND, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer

from edgeward.net.records cimport FlowEnd, Frame, Packet


cdef struct View:
    char* start
    Py_ssize_t count


cdef inline View view_of(object array, Py_ssize_t record_bytes, bint writable) except *:
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_ND | (PyBUF_WRITABLE if writable else 0))
    cdef View view = View(<char*>buffer.buf, buffer.len // record_bytes)
    cdef bint fits = buffer.itemsize == record_bytes
    PyBuffer_Release(&buffer)
    if not fits:
        raise TypeError("an array of another kind of record")
    return view

cdef inline View frames_of(object array) except *:
    return view_of(array, sizeof(Frame), False)

cdef inline View packets_of(object array) except *:
    return view_of(array, sizeof(Packet), True)

cdef inline View flows_of(object array) except *:
    return view_of(array, sizeof(FlowEnd), False)

cdef inline void* record_at(View view, Py_ssize_t place, Py_ssize_t record_bytes) except NULL:
    if not 0 <= place < view.count:
        raise IndexError("a record past the end of its batch")
    return view.start + place * record_bytes

cdef inline Frame* frame_at(View frames, Py_ssize_t place) except NULL:
    return <Frame*>record_at(frames, place, sizeof(Frame))

cdef inline Packet* packet_at(View packets, Py_ssize_t place) except NULL:
    return <Packet*>record_at(packets, place, sizeof(Packet))

cdef inline FlowEnd* flow_at(View flows, Py_ssize_t place) except NULL:
    return <FlowEnd*>record_at(flows, place, sizeof(FlowEnd))
