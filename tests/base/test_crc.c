#include "base/crc.h"
#include "check.h"

typedef uint32_t checksum(uint32_t crc, const void *bytes, size_t size);
static checksum *const forms[] = {og_crc32c, og_crc32c_portable};

/* From appendix B.4 of RFC 3720, and the usual check value. */
TEST(published_vectors) {
    uint8_t zeros[32] = {0}, ones[32], rising[32], falling[32];
    for (uint8_t i = 0; i < 32; i++)
        ones[i] = 0xFF, rising[i] = i, falling[i] = 31 - i;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_int_equal(forms[i](0, zeros, 32), 0x8A9136AA);
        assert_int_equal(forms[i](0, ones, 32), 0x62A8AB43);
        assert_int_equal(forms[i](0, rising, 32), 0x46DD794E);
        assert_int_equal(forms[i](0, falling, 32), 0x113FDB5C);
        assert_int_equal(forms[i](0, "123456789", 9), 0xE3069283);
        assert_int_equal(forms[i](0, "", 0), 0);
    }
}

TEST(bytes_can_be_split_anywhere) {
    uint8_t bytes[600];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i * i + i / 3);
    const uint32_t whole = og_crc32c_portable(0, bytes, sizeof bytes);
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        for (size_t cut = 0; cut <= sizeof bytes; cut++)
            assert_int_equal(forms[i](forms[i](0, bytes, cut), bytes + cut, sizeof bytes - cut),
                             whole);
}

TEST(long_data_gives_the_same_in_thirds) {
    static uint8_t bytes[200003];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i * i + i / 3);
    for (size_t size = 49000; size <= sizeof bytes; size += 7001)
        assert_int_equal(og_crc32c(7, bytes, size), og_crc32c_portable(7, bytes, size));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(published_vectors),
                                       cmocka_unit_test(bytes_can_be_split_anywhere),
                                       cmocka_unit_test(long_data_gives_the_same_in_thirds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
