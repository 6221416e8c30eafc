// Matrix products on vectors, in tiles whose sums stay in registers.
#include "vectors.h"

enum { TALL = LANES == 16 ? 6 : 3, WIDE = 4 };  // the largest tile that the registers hold

// A matrix of vectors, or of floats that all lanes share. Its strides make a transpose free.
typedef struct { void *at; long rows, columns, down, across; bool shared; } Matrix;
#define ITEM(type, m, i, j) ((type *)(m).at)[(i) * (m).down + (j) * (m).across]

INLINE Matrix transposed(Matrix m) {
    return (Matrix){m.at, m.columns, m.rows, m.across, m.down, m.shared};
}

// n columns of m, from `left` on.
INLINE Matrix columns(Matrix m, long left, long n) {
    m.at = (char *)m.at + left * m.across * (m.shared ? sizeof(float) : sizeof(vec));
    m.columns = n;
    return m;
}

INLINE Matrix rows(Matrix m, long top, long n) {
    return transposed(columns(transposed(m), top, n));
}

INLINE vec get(Matrix m, long i, long j) {
    return held(m.shared ? all(ITEM(float, m, i, j)) : ITEM(vec, m, i, j));
}

// y = start + a b, and then what the epilogue says. A shared y gets the lanes' sum added to it.
typedef enum { PLAIN, ADD_TO_Y, RELU, WHERE_POSITIVE, TIMES } Epilogue;
typedef struct { Matrix y, a, b, start; Epilogue epilogue; Matrix other; } Product;

// m × n items of y, summed in registers. Once inlined, all but the sizes and strides is constant.
INLINE void tile(Product p, long top, int m, long left, int n) {
    vec sums[TALL][WIDE], column[TALL];
    UNROLLED(i, m) UNROLLED(j, WIDE) {
        sums[i][j] = p.start.rows && j < n ? get(p.start, top + i, left + j) : all(0);
    }
    if (p.epilogue >= WHERE_POSITIVE && p.b.shared) {  // `other` was last seen in the forward pass
        UNROLLED(i, m) UNROLLED(j, n) __builtin_prefetch(&ITEM(vec, p.other, top + i, left + j));
    }
    Matrix a = rows(p.a, top, m), b = columns(p.b, left, n);
    do {
        __asm__("" : "+r"(a.at), "+r"(b.at));  // two pointers, where gcc would keep and spill ten
        UNROLLED(i, m) column[i] = get(a, i, 0);
        UNROLLED(j, n) {
            vec one = get(b, 0, j);
            UNROLLED(i, m) sums[i][j] += column[i] * one;
        }
        a = columns(a, 1, a.columns - 1), b = rows(b, 1, b.rows - 1);
    } while (a.columns);
    if (p.y.shared) UNROLLED(i, m) {
        four sum = totals(sums[i]);
        if (n == 4) *(four *)&ITEM(float, p.y, top + i, left) += sum;
        else UNROLLED(j, n) ITEM(float, p.y, top + i, left + j) += sum[j];
    }
    else UNROLLED(i, m) UNROLLED(j, n) {
        vec sum = sums[i][j], *y = &ITEM(vec, p.y, top + i, left + j);
        vec other = p.epilogue >= WHERE_POSITIVE ? get(p.other, top + i, left + j) : sum;
        if (p.epilogue == ADD_TO_Y) sum += *y;
        if (p.epilogue == RELU) sum = maximum(all(0), sum);
        if (p.epilogue == WHERE_POSITIVE) sum = where((bits)(other > 0), sum);
        if (p.epilogue == TIMES) sum *= other;
        *y = sum;
    }
}

INLINE void strip(Product p, long top, int m) {
    long left = 0, N = p.y.columns;
    for (; left + WIDE <= N; left += WIDE) tile(p, top, m, left, WIDE);
    if (N & 2) tile(p, top, m, left, 2);
    if (N & 1) tile(p, top, m, N - 1, 1);
}

INLINE void multiply(Product p) {
    long top = 0, M = p.y.rows;
    for (; top + TALL <= M && top + 4 != M; top += TALL) strip(p, top, TALL);  // 2 + 2 beats 3 + 1
    for (; top + 2 <= M; top += 2) strip(p, top, 2);
    if (top < M) strip(p, top, 1);
}
#define product(...) multiply((Product){__VA_ARGS__})

// y += aᵀ b for a shared y once more, for when it is large. `product` ends each tile by adding up
// its lanes. Here PANEL vectors' worth of b's columns are first turned to lie across the lanes.
enum { PANEL = LANES == 16 ? 4 : 2, PANEL_TALL = LANES == 16 ? 4 : 6 };
typedef vec Turned[LANES][PANEL];  // one row of b: for each lane, its columns

INLINE void panel_tile(Matrix y, Matrix a, Turned *b, long top, int m) {
    vec sums[PANEL_TALL][PANEL] = {0}, across[PANEL];
    UNROLLED(i, m) UNROLLED(j, PANEL) __builtin_prefetch(&ITEM(float, y, top + i, j * LANES));
    EACH(t, a.rows) _Pragma("GCC unroll 4") EACH(lane, LANES) {
        UNROLLED(j, PANEL) across[j] = held(b[t][lane][j]);
        UNROLLED(i, m) {
            vec one = held(all(((float *)&ITEM(vec, a, t, top + i))[lane]));
            UNROLLED(j, PANEL) sums[i][j] += one * across[j];
        }
    }
    UNROLLED(i, m) UNROLLED(j, PANEL) {
        *(unaligned *)&ITEM(float, y, top + i, j * LANES) += sums[i][j];
    }
}

// y and b have PANEL × LANES columns.
LAYER void add_panel(Matrix y, Matrix a, Matrix b) {
    y.across = a.across = b.across = 1;  // as they are, but now the compiler knows
    Turned turned[b.rows];
    EACH(t, b.rows) EACH(j, PANEL) {
        vec square[LANES];
        UNROLLED(i, LANES) square[i] = ITEM(vec, b, t, j * LANES + i);
        transpose(square);
        UNROLLED(lane, LANES) turned[t][lane][j] = square[lane];
    }
    long top = 0;
    for (; top + PANEL_TALL <= y.rows; top += PANEL_TALL) panel_tile(y, a, turned, top, PANEL_TALL);
    for (; top + 2 <= y.rows; top += 2) panel_tile(y, a, turned, top, 2);
    if (top < y.rows) panel_tile(y, a, turned, top, 1);
}
