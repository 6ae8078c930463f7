#include "formats/onednn/respell.h"

#include "base/arith.h"
#include "formats/native/outline.h"
#include "formats/native/sink.h"

#include <string.h>

/* With Python's spellings, which files that a script has edited have. */
static const struct {
    const char *bare, *quoted;
} words[] = {{"inf", "\"inf\""},        {"-inf", "\"-inf\""}, {"Infinity", "\"inf\""},
             {"-Infinity", "\"-inf\""}, {"nan", "\"nan\""},   {"-nan", "\"nan\""},
             {"NaN", "\"nan\""}};

/* Returns whether it changed anything. */
static bool put_respelled(og_bytes text, og_sink *sink) {
    bool has_changed = false;
    for (og_bytes token; (token = og_next_json_token(&text)).size > 0;) {
        for (size_t i = 0; i < OG_COUNT_OF(words); i++) {
            if (og_token_is(token, words[i].bare)) {
                token = (og_bytes){words[i].quoted, strlen(words[i].quoted)};
                has_changed = true;
            }
        }
        og_put(sink, token.data, token.size);
    }
    return has_changed;
}

bool og_quote_special_floats(og_bytes *text, og_arena *arena) {
    og_sink measured = {0};
    if (!put_respelled(*text, &measured))
        return true;
    og_sink copy = {.memory = OG_NEW(arena, char, measured.size), .capacity = measured.size};
    if (copy.memory == NULL)
        return false;
    put_respelled(*text, &copy);
    *text = (og_bytes){copy.memory, copy.size};
    return true;
}
