/* Helps a fault's prelude to stand in for a built-in function on every type. */
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define F_OVERLOAD static inline __attribute__((overloadable))
#define F_WIDTHS(X, S) X(S, S, 1) X(S##2, S, 2) X(S##3, S, 3) X(S##4, S, 4) X(S##8, S, 8) X(S##16, S, 16)
#define F_FLOATS(X) F_WIDTHS(X, float) F_WIDTHS(X, double)
#define F_INTEGERS(X) \
    F_WIDTHS(X, char) F_WIDTHS(X, uchar) F_WIDTHS(X, short) F_WIDTHS(X, ushort) \
    F_WIDTHS(X, int) F_WIDTHS(X, uint) F_WIDTHS(X, long) F_WIDTHS(X, ulong)
