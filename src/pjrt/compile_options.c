#include "pjrt/compile_options.h"

#include <stdio.h>

/* The numbers of the fields, message by message. */
enum { OPTIONS_BUILD = 3, OPTIONS_OVERRIDE = 7 };
enum { BUILD_DEVICE_ORDINAL = 1, BUILD_REPLICAS = 4, BUILD_PARTITIONS = 5, BUILD_ASSIGNMENT = 9 };
enum { ASSIGNMENT_PARTITION = 3, PARTITION_DEVICE_IDS = 1 };
enum { OVERRIDE_KEY = 1, OVERRIDE_VALUE = 2 };
enum { VALUE_STRING = 1, VALUE_DOUBLE = 4 }; /* The others are a bool and an integer. */

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };

/* Only one of `integer` and `bytes` is set. */
typedef struct field {
    uint64_t number;
    int64_t integer;
    frit_str bytes;
} field;

static _Noreturn void fail_malformed(void) {
    frit_fail(FRIT_INVALID_ARGUMENT, "the compile options are not a well-formed CompileOptionsProto");
}

static frit_str take(frit_str *rest, uint64_t size) {
    if (size > rest->size)
        fail_malformed();
    frit_str taken = {rest->data, size};
    *rest = (frit_str){rest->data + size, rest->size - size};
    return taken;
}

static uint64_t take_varint(frit_str *rest) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        unsigned char byte = (unsigned char)*take(rest, 1).data;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    fail_malformed();
}

static bool take_field(frit_str *rest, field *out) {
    if (rest->size == 0)
        return false;
    uint64_t tag = take_varint(rest);
    *out = (field){.number = tag >> 3};
    switch (tag & 7) {
    case WIRE_VARINT: out->integer = (int64_t)take_varint(rest); break;
    case WIRE_64_BITS: memcpy(&out->integer, take(rest, 8).data, 8); break;
    case WIRE_BYTES: out->bytes = take(rest, take_varint(rest)); break;
    case WIRE_32_BITS: memcpy(&out->integer, take(rest, 4).data, 4); break;
    default: fail_malformed();
    }
    return true;
}

/* An absent field is zero or empty. */
static field first_field(frit_str message, uint64_t number) {
    for (field next; take_field(&message, &next);)
        if (next.number == number)
            return next;
    return (field){0};
}

static int64_t first_device(frit_str assignment) {
    field ids = first_field(first_field(assignment, ASSIGNMENT_PARTITION).bytes, PARTITION_DEVICE_IDS);
    return ids.bytes.size ? (int64_t)take_varint(&ids.bytes) : ids.integer;
}

static void read_build_options(frit_str message, pjrt_compile_options *out) {
    for (field next; take_field(&message, &next);) {
        switch (next.number) {
        case BUILD_DEVICE_ORDINAL: out->device_id = frit_max(next.integer, 0); break;
        case BUILD_REPLICAS: out->replicas = next.integer; break;
        case BUILD_PARTITIONS: out->partitions = next.integer; break;
        case BUILD_ASSIGNMENT: out->assignment = next.bytes; break;
        default: break;
        }
    }
}

/* Options are set from text, so a number is written out. */
static void read_override(frit_str message, frit_options *options) {
    frit_str value = first_field(message, OVERRIDE_VALUE).bytes;
    field given = {.number = VALUE_STRING};
    (void)take_field(&value, &given);
    char digits[32];
    double real;
    memcpy(&real, &given.integer, sizeof real);
    if (given.number == VALUE_DOUBLE)
        (void)snprintf(digits, sizeof digits, "%.17g", real);
    else
        (void)snprintf(digits, sizeof digits, "%lld", (long long)given.integer);
    frit_str text = given.number == VALUE_STRING ? given.bytes : frit_str_of(digits);
    frit_require(frit_set_program_option(options, first_field(message, OVERRIDE_KEY).bytes, text));
}

typedef struct reading {
    frit_str rest;
    pjrt_compile_options *out;
} reading;

static void read_options(void *context) {
    reading *r = context;
    for (field next; take_field(&r->rest, &next);) {
        if (next.number == OPTIONS_BUILD)
            read_build_options(next.bytes, r->out);
        else if (next.number == OPTIONS_OVERRIDE)
            read_override(next.bytes, &r->out->options);
    }
    if (r->out->assignment.size)
        r->out->device_id = first_device(r->out->assignment);
    /* PJRT's ids are ints, so counting up from one cannot overflow. */
    if (r->out->device_id > INT32_MAX)
        frit_fail(FRIT_INVALID_ARGUMENT, "there is no device %lld", (long long)r->out->device_id);
}

frit_status frit_pjrt_read_compile_options(frit_str message, const frit_options *defaults, pjrt_compile_options *out) {
    *out = (pjrt_compile_options){.options = *defaults, .replicas = 1, .partitions = 1};
    FRIT_TRY(frit_catch(read_options, &(reading){message, out}));
    out->options.threads = (int)frit_min(out->options.threads, defaults->threads);
    return NULL;
}

frit_ints frit_pjrt_assigned_devices(frit_arena *arena, const pjrt_compile_options *options) {
    int64_t replicas = options->replicas, partitions = options->partitions;
    if (replicas < 1 || partitions < 1 || replicas > FRIT_MAX_DEVICES / partitions)
        frit_fail(FRIT_INVALID_ARGUMENT,
                  "a program may have from 1 to %d devices, but this has %lld replicas of %lld partitions",
                  FRIT_MAX_DEVICES, (long long)replicas, (long long)partitions);
    int64_t *ids = FRIT_ARRAY(arena, int64_t, replicas * partitions), partition = 0;
    for (int64_t d = 0; d < replicas * partitions; d++)
        ids[d] = options->device_id + d;
    frit_str rest = options->assignment;
    for (field next; take_field(&rest, &next);) {
        if (next.number != ASSIGNMENT_PARTITION)
            continue;
        frit_str list = first_field(next.bytes, PARTITION_DEVICE_IDS).bytes;
        for (int64_t replica = 0; replica < replicas && partition < partitions; replica++)
            ids[replica * partitions + partition] = (int64_t)take_varint(&list);
        partition++;
    }
    if (options->assignment.size && partition != partitions)
        fail_malformed();
    return (frit_ints){ids, (int)(replicas * partitions)};
}
