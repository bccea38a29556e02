#include "pjrt/compile_options.h"
#include "support/test.h"

#define BYTES(literal) ((frit_str){(literal), sizeof(literal) - 1})

static const frit_options defaults = {.threads = 4, .devices = 8};

/* Two replicas of three partitions, an unknown field of each fixed width, and an assignment that starts at device 5. */
static const char build_options[] = "\x1A\x1F\x20\x02\x28\x03\x7D....\x79........"
                                    "\x4A\x0B\x08\x02\x10\x03\x1A\x05\x0A\x03\x05\x80\x01";
static const char strict_true[] = "\x3A\x11\x0A\x0B"
                                  "frit_strict"
                                  "\x12\x02\x10\x01";
static const char log_info[] = "\x3A\x12\x0A\x08"
                               "frit_log"
                               "\x12\x06\x0A\x04"
                               "info";
static const char threads_9[] = "\x3A\x12\x0A\x0C"
                                "frit_threads"
                                "\x12\x02\x18\x09";

static pjrt_compile_options read_options(frit_str message) {
    pjrt_compile_options read;
    frit_require(frit_pjrt_read_compile_options(message, &defaults, &read));
    return read;
}

TEST(an_empty_message_means_the_first_device) {
    pjrt_compile_options read = read_options((frit_str){0});
    CHECK(read.replicas == 1 && read.partitions == 1 && read.device_id == 0 && read.options.threads == 4);
}

TEST(the_build_options_name_the_devices) {
    pjrt_compile_options read = read_options(BYTES(build_options));
    CHECK(read.replicas == 2 && read.partitions == 3 && read.device_id == 5);
    CHECK_EQ(read.assignment.size, 11);
}

TEST(a_device_id_that_is_no_int_is_refused) {
    static const char as_ordinal[] = "\x1A\x0C\x20\x02\x08\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F";
    static const char as_assigned[] = "\x1A\x0B\x4A\x09\x1A\x07\x0A\x05\x80\x80\x80\x80\x08";
    pjrt_compile_options read;
    CHECK_ERROR(frit_pjrt_read_compile_options(BYTES(as_ordinal), &defaults, &read), "no device 9223372036854775807");
    CHECK_ERROR(frit_pjrt_read_compile_options(BYTES(as_assigned), &defaults, &read), "no device 2147483648");
}

TEST(overrides_of_each_type_set_options) {
    CHECK(read_options(BYTES(strict_true)).options.strict);
    CHECK_EQ(read_options(BYTES(log_info)).options.log, FRIT_LOG_INFO);
}

TEST(a_program_gets_no_more_threads_than_the_process) {
    CHECK_EQ(read_options(BYTES(threads_9)).options.threads, 4);
}

TEST(a_message_that_is_cut_short_is_refused) {
    for (size_t size = 1; size < sizeof build_options - 1; size++) {
        pjrt_compile_options read;
        frit_str cut = {frit_arena_copy(arena, build_options, size), size};
        CHECK_ERROR(frit_pjrt_read_compile_options(cut, &defaults, &read), "well-formed");
    }
}
