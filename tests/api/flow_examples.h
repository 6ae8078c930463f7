/* Rows of op_examples.h. */
#ifndef OG_TESTS_API_FLOW_EXAMPLES_H
#define OG_TESTS_API_FLOW_EXAMPLES_H

// clang-format off
#define FLOW_EXAMPLES \
    {"NonZero", "f[2,3]"}, \
    {"Compress", "f[2,3] b[3]=1,0,1", "axis=1"}, \
    {"Unique", "f[2,3]", "axis=1 sorted=0", 4}, \
    {"TopK-1", "f[3,2]", "axis=0 k=2", 2}, \
    {"TopK", "f[3,2] i[1]=2", "axis=0 largest=0 sorted=0", 2}, \
    {"NonMaxSuppression", "f[1,3,4] f[1,2,3] i[]=2 f[]=0.5 f[]=0.1", "center_point_box=1"}
// clang-format on

#endif
