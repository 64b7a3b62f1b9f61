// As much of the binary interface of XLA's foreign functions as the handlers use, so that building
// needs no JAX. XLA refuses a handler whose version it no longer has, and a test compares these
// layouts with its header, xla/ffi/api/c_api.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace leakfree::jax::xla {

constexpr int MAJOR = 0, MINOR = 1;

enum Type : int { PRED = 1, S32 = 4, U8 = 6, U32 = 8, U64 = 9, F32 = 11, F64 = 12 };
enum : int { METADATA = 1, ARRAY = 1, INVALID_ARGUMENT = 3 };

struct Extension {
    size_t struct_size;
    int type;
    Extension* next;
};

struct Struct {
    size_t struct_size;
    Extension* extension;
};

struct Version {
    Struct head;
    int major, minor;
};

struct Metadata {
    size_t struct_size;
    Version version;
    uint32_t traits;
};

struct MetadataRequest {
    Extension head;
    Metadata* metadata;
};

struct Error;

struct NewError {
    Struct head;
    const char* message;
    int code;
};

struct Api {
    Struct head;
    Version version;
    const void* internal;
    Error* (*new_error)(NewError*);
};

struct Buffer {
    Struct head;
    Type type;
    void* data;
    int64_t rank;
    int64_t* sizes;
};

struct Buffers {
    Struct head;
    int64_t count;
    int* kinds;
    Buffer** each;
};

struct Array {
    Type type;
    size_t size;
    void* data;
};

struct Attributes {  // sorted by name
    Struct head;
    int64_t count;
    int* kinds;
    void* names;
    void** each;
};

struct Frame {
    Struct head;
    const Api* api;
    void* context;
    int stage;
    Buffers arguments, results;
    Attributes attributes;
};

}  // namespace leakfree::jax::xla
