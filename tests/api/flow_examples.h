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
    {"NonMaxSuppression", "f[1,3,4] f[1,2,3] i[]=2 f[]=0.5 f[]=0.1", "center_point_box=1"}, \
    {"Loop", "i[]=2 - f[2] f[3]", "body=Neg,3,1"}, \
    {"Scan-8", "i[2]=1,3 f[2,2] f[2,3,2] f[4]", "body=Neg,2,0 num_scan_inputs=1 directions=1"}, \
    {"Scan", "f[2] f[2,3] f[4]", "body=Neg,2,1 num_scan_inputs=2 scan_input_axes=0,0 " \
     "scan_input_directions=1,0 scan_output_axes=1,0 scan_output_directions=0,1"}, \
    {"SequenceConstruct", "f[2] f[3,1]"}, \
    {"SequenceEmpty", NULL, "dtype=7"}, \
    {"SequenceLength SequenceErase Identity OptionalHasElement OptionalGetElement", "s[3,2]"}, \
    {"SequenceAt SequenceErase", "s[3,2] i[]"}, \
    {"SequenceInsert", "s[3,2] f[4] i[]=-1"}, \
    {"SequenceMap", "s[3,2] f[2]", "body=Neg,1,0"}, \
    {"SplitToSequence", "f[2,3]", "axis=1 keepdims=0"}, \
    {"ConcatFromSequence", "s[3,2]", "axis=1 new_axis=1"}, \
    {"Optional", "f[2]", "type=1"}
// clang-format on

#endif
