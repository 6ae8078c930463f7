#include "formats/native/outline.h"

#include <string.h>

static bool is_space(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static bool is_in_word(char c) {
    return (c >= '0' && c <= '9') || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '-' ||
           c == '+' || c == '.';
}

og_bytes og_next_json_token(og_bytes *text) {
    const char *bytes = text->data;
    size_t size = text->size > 0;
    if (size > 0 && bytes[0] == '"') {
        while (size < text->size && bytes[size] != '"')
            size += bytes[size] == '\\' ? 2 : 1;
        size = size < text->size ? size + 1 : text->size;
    } else if (size > 0 && (is_space(bytes[0]) || is_in_word(bytes[0]))) {
        while (size < text->size &&
               (is_space(bytes[0]) ? is_space(bytes[size]) : is_in_word(bytes[size])))
            size++;
    }
    *text = (og_bytes){bytes + size, text->size - size};
    return (og_bytes){bytes, size};
}

bool og_token_is(og_bytes token, const char *spelling) {
    return token.size == strlen(spelling) && memcmp(token.data, spelling, token.size) == 0;
}

char og_peek_json_member(og_bytes text, const char *quoted_key) {
    ptrdiff_t depth = 0;
    bool follows_key = false, follows_colon = false;
    for (og_bytes token; (token = og_next_json_token(&text)).size > 0;) {
        const char first = *(const char *)token.data;
        if (is_space(first))
            continue;
        if (follows_colon)
            return first;
        follows_colon = follows_key && first == ':';
        follows_key = depth == 1 && og_token_is(token, quoted_key);
        depth += (first == '{' || first == '[') - (first == '}' || first == ']');
    }
    return '\0';
}
