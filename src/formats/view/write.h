/* Writing a picture. Errors leave out the path. */
#ifndef OG_FORMATS_VIEW_WRITE_H
#define OG_FORMATS_VIEW_WRITE_H

#include "formats/native/native.h"
#include "formats/view/picture.h"
#include "opgraph/view.h"

static inline bool og_is_onnx_view(og_view_format format) {
    return format == OG_VIEW_ONNX || format == OG_VIEW_ONNX_JSON;
}

/* `model` is the user's graph that the picture is of, compiled or not. */
OG_NODISCARD og_status og_write_picture(const og_picture *picture, const og_graph *model,
                                        const og_view_options *options, og_target *target,
                                        og_error *err);

#endif
