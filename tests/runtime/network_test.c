/* What the network does without MPI. */
#include "base/text.h"
#include "runtime/collectives/network.h"
#include "support/test.h"

static frit_notice notice_of(const char *message) {
    frit_status status = frit_errorf(FRIT_UNKNOWN, "%s", message);
    frit_notice notice = frit_notice_of(3, status);
    frit_status_free(status);
    return notice;
}

TEST(a_notice_carries_a_status_and_names_its_process) {
    frit_notice notice = notice_of("it broke"), success = frit_notice_of(3, NULL);
    CHECK_EQ(notice.code, FRIT_UNKNOWN);
    CHECK_ERROR(frit_notice_status(&notice), "process 3: it broke");
    CHECK(!frit_notice_status(&success));
}

TEST(a_long_notice_loses_its_middle_but_no_part_of_a_character) {
    const char *euro = "\xE2\x82\xAC";
    for (int margin = 1; margin <= 3; margin++) {
        frit_text message = {.arena = arena};
        frit_text_printf(&message, "%.*s", margin, "<<<");
        for (int i = 0; i < 500; i++)
            frit_text_append(&message, frit_str_of(euro));
        frit_text_printf(&message, "%.*s", margin, ">>>");
        frit_notice notice = notice_of(frit_text_str(&message).data);
        CHECK(strstr(notice.text, frit_format(arena, "%s ... %s", euro, euro)));
        CHECK(notice.text[0] == '<' && notice.text[strlen(notice.text) - 1] == '>');
    }
}
