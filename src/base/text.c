#include "base/text.h"

#include <stdio.h>
#include <string.h>

int og_utf8_length(const char *text) {
    const uint8_t *at = (const uint8_t *)text;
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (at[0] < 0xC0 || at[0] >= 0xF8)
        return at[0] < 0x80;
    const int length = at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    uint32_t code = at[0] & (0x7F >> length);
    for (int i = 1; i < length; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3F);
    }
    const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

bool og_is_utf8(const char *text) {
    for (int length; *text != '\0'; text += length)
        if ((length = og_utf8_length(text)) == 0)
            return false;
    return true;
}

const char *og_as_utf8(og_arena *arena, const char *text) {
    if (og_is_utf8(text))
        return text;
    char *copy = og_arena_alloc(arena, strlen(text) + 1, strlen("%XX"));
    for (char *end = copy; copy != NULL && *text != '\0';) {
        const int length = og_utf8_length(text);
        end += length > 0 ? sprintf(end, "%.*s", length, text)
                          : sprintf(end, "%%%02X", (uint8_t)*text);
        text += length > 0 ? length : 1;
    }
    return copy;
}
