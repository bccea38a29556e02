/* Lists of micro-tiles, from which each instruction set makes its own; and the taps and strides of depthwise kernels.
 */
#define ROWS_1_2_4(X, form, width) X(form, width, 1) X(form, width, 2) X(form, width, 4)
#define ROWS_1_2_4_8(X, form, width) ROWS_1_2_4(X, form, width) X(form, width, 8)
#define ROWS_TO_6(X, form, width) ROWS_1_2_4(X, form, width) X(form, width, 3) X(form, width, 5) X(form, width, 6)
#define ROWS_1_TO_4_6(X, form, width) ROWS_1_2_4(X, form, width) X(form, width, 3) X(form, width, 6)
#define ROWS_TO_8(X, form, width) ROWS_TO_6(X, form, width) X(form, width, 7) X(form, width, 8)

#define EACH_DEPTHWISE_KERNEL(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)
