/* Prints docs/ops.md from the registry. `make docs` runs it. */
#include <opgraph/opgraph.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char introduction[] =
    "# Op reference\n\n"
    "Every kind that `og_graph_add_op` takes. `make docs` writes this page from the registry.\n\n"
    "Attributes in bold are required. Others show their default, unless that is zero, empty or "
    "worked\n"
    "out from the inputs. A string's choices follow it, the default first.\n";

static const struct {
    const char *prefix, *heading, *note;
} families[] = {
    {"", "ONNX's ops, and opgraph's own",
     "They mean what they do in [ONNX](onnx.md). A suffix names the opset in which another form "
     "began.\n"
     "`Assign` is described with [variables](graphs.md#variables-and-control-edges), and\n"
     "`ScaledDotProductAttention` in `layers.h`."},
    {"ai.onnx.preview.", "ONNX's preview ops",
     "They mean what they do in [ONNX](attention.md#onnxs-ops)."},
    {"com.microsoft.", "ONNX Runtime's ops",
     "They mean what they do in [ONNX Runtime](onnx-microsoft.md)."},
    {"onednn.", "oneDNN Graph's ops", "They mean what they do in [oneDNN Graph](onednn.md)."},
    {"hipdnn.", "hipDNN's nodes", "They mean what they do in [hipDNN](hipdnn.md)."},
};

static void print_count(size_t least, size_t most) {
    if (most == OG_ANY_COUNT)
        printf(" %zu or more |", least);
    else if (most > least)
        printf(" %zu to %zu |", least, most);
    else
        printf(" %zu |", least);
}

static void print_attr(const og_attr_schema *attr) {
    const char *mark = attr->is_required ? "**" : "";
    const og_attr_value value = attr->default_value;
    printf("%s`%s`%s %s", mark, attr->name, mark, og_attr_kind_name(attr->kind));
    for (size_t i = 0; attr->choices != NULL && attr->choices[i] != NULL; i++)
        printf("%s%s%s", i == 0 ? " (" : ", ", attr->choices[i], attr->choices[i + 1] ? "" : ")");
    if (attr->kind == OG_KIND_BOOL && value.b)
        fputs(" = true", stdout);
    if (attr->kind == OG_KIND_INT && value.i != 0)
        printf(" = %" PRId64, value.i);
    if (attr->kind == OG_KIND_FLOAT && value.f != 0)
        printf(" = %g", value.f);
}

static void print_op(const char *kind) {
    og_op_schema op = {sizeof op};
    og_attr_schema attr = {sizeof attr};
    og_op_get_schema(NULL, kind, &op);
    printf("| `%s` |", kind);
    print_count(op.min_inputs, op.max_inputs);
    print_count(op.min_outputs, op.max_outputs);
    for (size_t i = 0; og_op_get_attr_schema(NULL, kind, i, &attr); i++) {
        fputs(i == 0 ? " " : "; ", stdout);
        print_attr(&attr);
    }
    puts(" |");
}

static bool has_prefix(const char *kind, const char *prefix) {
    const char *dot = strrchr(kind, '.');
    const size_t length = dot != NULL ? (size_t)(dot - kind) + 1 : 0;
    return strlen(prefix) == length && strncmp(kind, prefix, length) == 0;
}

static int by_name(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

int main(void) {
    const size_t count = og_op_kinds(NULL, NULL, 0);
    const char **kinds = calloc(count, sizeof *kinds);
    if (kinds == NULL)
        return EXIT_FAILURE;
    og_op_kinds(NULL, kinds, count);
    qsort(kinds, count, sizeof *kinds, by_name);
    fputs(introduction, stdout);
    size_t printed = 0;
    for (size_t f = 0; f < sizeof families / sizeof *families; f++) {
        printf("\n## %s\n\n%s\n\n| Kind | Inputs | Outputs | Attributes |\n|---|---|---|---|\n",
               families[f].heading, families[f].note);
        for (size_t i = 0; i < count; i++) {
            if (has_prefix(kinds[i], families[f].prefix)) {
                print_op(kinds[i]);
                printed++;
            }
        }
    }
    free(kinds);
    return printed == count ? EXIT_SUCCESS : EXIT_FAILURE;
}
