// The loss, the gradient and decoding in float32: the layers, put together as in transformer.py.
// c_step.py calls this, and says what it does to attention's weights first.
#include <stdlib.h>

#include "adam.h"
#include "layers.h"

typedef struct { int64_t vocab, context, width, layers, heads, gelu, tied, recurrent; } Config;

// The tensors, in the order of config.py. Their gradients lie likewise. A shared tensor is
// pointed to twice, and so its gradients add up.
typedef struct { Norm ln1; Linear qkv, proj; Norm ln2; Ffn ffn; } Block;
typedef struct { Embedding embedding; Block *blocks; Norm ln_f; Linear head; } Model;

static float *take(float **flat, long count) { return (*flat += count) - count; }

static Norm take_norm(float **flat, long C) {
    float *weight = take(flat, C);
    return (Norm){weight, take(flat, C)};
}

static Linear take_linear(float **flat, long out, long in, bool bias) {
    float *weight = take(flat, out * in);
    return (Linear){weight, bias ? take(flat, out) : NULL, out, in};
}

static Model split(float *flat, Config c, Block *blocks) {
    long C = c.width;
    Model model = {.blocks = blocks};
    model.embedding.table = take(&flat, c.vocab * C);
    model.embedding.positions = take(&flat, c.context * C);
    for (Block *w = blocks; w < blocks + c.layers; w++) {
        if (c.recurrent && w > blocks) {
            *w = *blocks;
            continue;
        }
        w->ln1 = take_norm(&flat, C);
        w->qkv = take_linear(&flat, 3 * C, C, false);
        if (c.heads == 1) w->qkv.out = C;  // only q is left: see `head`
        w->proj = take_linear(&flat, C, C, true);
        w->ln2 = take_norm(&flat, C);
        w->ffn.up = take_linear(&flat, 4 * C, C, true);
        w->ffn.down = take_linear(&flat, C, 4 * C, true);
        w->ffn.gelu = c.gelu;
    }
    model.ln_f = take_norm(&flat, C);
    if (c.tied) model.head = (Linear){model.embedding.table, flat, c.vocab, C};
    else model.head = take_linear(&flat, c.vocab, C, true);
    return model;
}

// What a block's forward pass keeps for its backward pass, or the gradients of that.
typedef struct { Rows source, normed1, ln1, qkv, p, mixed, normed2, ln2, hidden, slopes; } Kept;

// For n rows that start at row t of the sequence, and lie from row `at` on in these arrays. Keys
// and values come from qkv, or for a lone head from ln1. That one must outlast the span, so it
// lies in `source`, with room after each row for its copies.
static Kept span_of(Kept k, long H, long G, long t, long n, long at) {
    Rows own = every(span(k.source, t * G, n * G), G);
    return (Kept){
        .source = span(k.source, 0, (t + n) * G),
        .normed1 = span(k.normed1, at, n),
        .ln1 = H == 1 ? own : span(k.ln1, at, n),
        .qkv = H == 1 ? span(k.qkv, at, n) : own,
        .p = span(k.p, at, n),
        .mixed = span(k.mixed, at, n),
        .normed2 = span(k.normed2, at, n),
        .ln2 = span(k.ln2, at, n),
        .hidden = span(k.hidden, at, n),
        .slopes = span(k.slopes, at, n),
    };
}

// The span's own keys and values.
static Rows keys_and_values(Kept k, long H, long G) {
    Rows own = span(k.source, k.source.T - k.ln1.T * G, k.ln1.T * G);
    return H == 1 ? own : features(own, k.ln1.C, 2 * k.ln1.C);
}

static Head head(Kept k, long h, long H, long G) {
    long C = k.ln1.C, D = C / H;
    return (Head){
        .q = features(k.qkv, h * D, D),
        .k = H == 1 ? k.source : features(k.source, C + h * D, D),
        .v = H == 1 ? k.source : features(k.source, 2 * C + h * D, D),
        .p = features(k.p, h * (k.p.C / H), k.source.T),
        .y = features(k.mixed, h * D, D),
        .G = G,
    };
}

// x += attn(ln1(x)); x += ffn(ln2(x)), on a span.
static void block_forward(Rows x, Block w, Kept k, long H, long G) {
    norm_forward(k.ln1, k.normed1, x, w.ln1);
    linear_forward(k.qkv, k.ln1, w.qkv);
    copies_forward(keys_and_values(k, H, G), G);
    EACH(h, H) attention_forward(head(k, h, H, G));
    affine_forward(x, k.mixed, w.proj);

    norm_forward(k.ln2, k.normed2, x, w.ln2);
    ffn_forward(x, k.hidden, k.slopes, k.ln2, w.ffn);
}

// The later spans have already added their part to d.source.
static void block_backward(Rows dx, Block dw, Block w, Kept d, Kept k, long H, long G) {
    clear(d.ln2);
    ffn_backward(d.ln2, dw.ffn, d.hidden, dx, k.hidden, k.slopes, k.ln2, w.ffn);
    norm_backward(dx, dw.ln2, d.ln2, k.normed2, w.ln2);

    clear(d.mixed);
    linear_backward(d.mixed, dw.proj, dx, k.mixed, w.proj);
    EACH(h, H) attention_backward(head(d, h, H, G), head(k, h, H, G));
    copies_backward(keys_and_values(d, H, G), G);
    if (H > 1) clear(d.ln1);
    linear_backward(d.ln1, dw.qkv, d.qkv, k.ln1, w.qkv);
    norm_backward(dx, dw.ln1, d.ln1, k.normed1, w.ln1);
}

// Without a backward pass to come, each span reuses the first rows of `kept`.
typedef struct { Kept *kept, d; Rows x, normed, ln_f, dln_f, logits; bool training; } Pass;

static long rows_for(long T, long G) { return (T + G - 1) / G; }

// Takes the rows from `first` on through every block. Those before have left their keys.
static void read_tokens(Pass pass, Model w, Config c, Batch batch, long first) {
    long T = rows_for(batch.T, batch.G);
    embedding_forward(span(pass.x, first, T - first), batch, first, w.embedding);
    EACH(layer, c.layers) for (long t = first; t < T; t += SPAN) {
        long n = MIN(SPAN, T - t);
        Kept k = span_of(pass.kept[layer], c.heads, batch.G, t, n, pass.training ? t : 0);
        block_forward(span(pass.x, t, n), w.blocks[layer], k, c.heads, batch.G);
    }
}

// The logits of n rows from t on.
static Rows logits_at(Pass pass, Model w, long t, long n) {
    Rows ln_f = span(pass.ln_f, 0, n), logits = span(pass.logits, 0, n);
    norm_forward(ln_f, pass.normed, span(pass.x, t, n), w.ln_f);
    clear(logits);
    affine_forward(logits, ln_f, w.head);
    return logits;
}

// The losses. In training it also goes back through the head, and leaves dx in the place of x.
static void forward(Pass pass, Model dw, Model w, Config c, Batch batch, float share) {
    long T = rows_for(batch.T, batch.G);
    read_tokens(pass, w, c, batch, 0);
    for (long t = 0; t < T; t += SPAN) {
        long n = MIN(SPAN, T - t);
        Rows x = span(pass.x, t, n), logits = logits_at(pass, w, t, n);
        Rows ln_f = span(pass.ln_f, 0, n), dln_f = span(pass.dln_f, 0, n);
        cross_entropy_forward(batch, t, logits);
        if (!pass.training) continue;
        cross_entropy_backward(logits, batch, t, share);
        clear(dln_f);
        linear_backward(dln_f, dw.head, logits, ln_f, w.head);
        clear(x);
        norm_backward(x, dw.ln_f, dln_f, pass.normed, w.ln_f);
    }
}

static void backward(Pass pass, Model dw, Model w, Config c, Batch batch) {
    long H = c.heads, G = batch.G, T = rows_for(batch.T, G);
    for (long layer = c.layers - 1; layer >= 0; layer--) {
        clear(span(pass.d.source, 0, T * G));
        for (long t = (T - 1) / SPAN * SPAN; t >= 0; t -= SPAN) {
            long n = MIN(SPAN, T - t);
            Kept k = span_of(pass.kept[layer], H, G, t, n, t), d = span_of(pass.d, H, G, t, n, 0);
            block_backward(span(pass.x, t, n), dw.blocks[layer], w.blocks[layer], d, k, H, G);
        }
    }
    embedding_backward(dw.embedding, span(pass.x, 0, T), batch);
}

// Each array is an allocation of its own, so that a sanitizer sees its ends. They form a chain.
typedef struct { void **last; bool failed; } Memory;

static void *reserve(Memory *m, size_t bytes) {
    size_t vectors = (bytes + sizeof(vec) - 1) / sizeof(vec);
    void **link = aligned_alloc(sizeof(vec), (1 + vectors) * sizeof(vec));
    m->failed |= !link;
    if (!link) return NULL;
    *link = m->last, m->last = link;
    return (vec *)link + 1;
}

static void release(Memory m) {
    for (void **before; m.last; m.last = before) before = *m.last, free(m.last);
}

static Rows new_rows(Memory *m, long T, long C) {
    long stride = C | 64 / sizeof(vec);  // rows a power of two apart would collide in the cache
    return (Rows){reserve(m, T * stride * sizeof(vec)), T, C, stride};
}

// With S rows of keys and values, and T rows for the rest.
static Kept new_kept(Memory *m, Config c, long S, long T) {
    long C = c.width;
    return (Kept){
        .source = new_rows(m, S, c.heads == 1 ? C : 3 * C),
        .normed1 = new_rows(m, T, C + 1),
        .ln1 = new_rows(m, T, c.heads == 1 ? 0 : C),
        .qkv = new_rows(m, T, c.heads == 1 ? C : 0),
        .p = new_rows(m, T, c.heads * S),
        .mixed = new_rows(m, T, C),
        .normed2 = new_rows(m, T, C + 1),
        .ln2 = new_rows(m, T, C),
        .hidden = new_rows(m, T, 4 * C),
        .slopes = new_rows(m, T, c.gelu ? 4 * C : 0),
    };
}

// For sequences of T tokens that each take G lanes, or more.
static Pass new_pass(Memory *m, Config c, long T, long G, bool training) {
    long whole = rows_for(T, G), one_span = MIN(SPAN, whole), S = rows_for(T, LANES) * LANES;
    Pass pass = {
        .kept = reserve(m, c.layers * sizeof(Kept)),
        .x = new_rows(m, whole, c.width),
        .normed = new_rows(m, one_span, c.width + 1),
        .ln_f = new_rows(m, one_span, c.width),
        .dln_f = new_rows(m, one_span, c.width),
        .logits = new_rows(m, one_span, c.vocab),
        .training = training,
    };
    if (training) pass.d = new_kept(m, c, S, one_span);
    EACH(layer, c.layers) {
        if (!m->failed) pass.kept[layer] = new_kept(m, c, S, training ? whole : one_span);
    }
    return pass;
}

// Whether B sequences would leave more than an eighth of the lanes empty, and two rows' worth.
static bool wasteful(long B, long T, long G) {
    long empty = LANES - B * G;
    return 8 * empty > LANES && empty * rows_for(T, G) >= 2 * LANES;
}

// How many lanes each sequence takes, when B of T tokens are left. More lanes for each also make
// the forward pass keep less.
static long lanes_each(Config c, long B, long T) {
    const long most = 12 << 20, kept = c.layers * T * (12 * c.width + c.heads * T);  // floats
    long G = 1;
    while (G < LANES && (wasteful(B, T, G) || kept * (LANES / G) > most)) G *= 2;
    return G;
}

// What follows a batch's last target affects no loss.
static long needed_length(Batch batch) {
    for (long T = batch.T; T > 0; T--) {
        EACH(b, batch.B) if (batch.targets[b * batch.stride + T - 1] >= 0) return T;
    }
    return 0;
}

enum { DONE, BAD_INPUT, NO_MEMORY };

static bool within(const int64_t *x, long count, long least, long end) {
    EACH(i, count) if (x[i] < least || x[i] >= end) return false;
    return true;
}

static long parameter_count(Config c) {
    long blocks = c.recurrent ? 1 : c.layers, tables = c.tied ? 1 : 2;
    return (tables * c.vocab + c.context + blocks * (12 * c.width + 10) + 2) * c.width + c.vocab;
}

// Takes B sequences of T tokens. Writes the loss of each token whose target is not -1 and, unless
// `gradient` is NULL, adds that of share · Σ losses to it. The weights are P floats.
int step(const Config *config, float *weights, const int64_t *tokens, const int64_t *targets,
         float *losses, float *gradient, long P, long B, long T, float share) {
    Config c = *config;
    long L = c.layers;
    if (B < 1 || T < 1 || T > c.context || P != parameter_count(c)) return BAD_INPUT;
    if (!within(tokens, B * T, 0, c.vocab)) return BAD_INPUT;
    if (!within(targets, B * T, -1, c.vocab)) return BAD_INPUT;

    Memory m = {0};
    Block *blocks = reserve(&m, 2 * L * sizeof(Block));
    Pass pass = new_pass(&m, c, T, lanes_each(c, B, T), gradient);
    if (m.failed) return release(m), NO_MEMORY;

    Model w = split(weights, c, blocks), dw = gradient ? split(gradient, c, blocks + L) : w;
    unsigned mode = flush_denormals();
    for (long b = 0, G; b < B; b += LANES / G) {
        G = lanes_each(c, B - b, T);
        long count = MIN(LANES / G, B - b);
        Batch batch = {tokens + b * T, targets + b * T, losses + b * T, count, T, T, G};
        if (!(batch.T = needed_length(batch))) continue;
        forward(pass, dw, w, c, batch, share);
        if (gradient) backward(pass, dw, w, c, batch);
    }
    restore_denormals(mode);
    release(m);
    return DONE;
}

// Greedy decoding of B ≤ LANES rows of S tokens, as in decode.py.
static void write_on(Pass pass, Model w, Config c, int64_t *text, const int64_t *starts,
                     int64_t *ends, long B, long S, long stop) {
    for (long at = 1, read = 0; !within(ends, B, 0, at + 1); at++) {
        if (within(starts, B, at + 1, S)) continue;  // all are still inside their prompts
        long first = MAX(0, at - c.context);
        Batch window = {text + first, .B = B, .T = at - first, .stride = S, .G = 1};
        read_tokens(pass, w, c, window, first ? 0 : read);  // if it slides, afresh
        read = at;
        bits likeliest = largest_at(logits_at(pass, w, at - first - 1, 1));
        EACH(b, B) if (starts[b] <= at && at < ends[b]) {
            text[b * S + at] = likeliest[b];
            if (likeliest[b] == stop) ends[b] = at + 1;
        }
    }
}

int decode(const Config *config, float *weights, int64_t *text, const int64_t *starts,
           int64_t *ends, long P, long B, long S, long stop) {
    Config c = *config;
    if (P != parameter_count(c) || !within(text, B * S, 0, c.vocab)) return BAD_INPUT;
    if (!within(starts, B, 1, S) || !within(ends, B, 0, S + 1)) return BAD_INPUT;

    Memory m = {0};
    Block *blocks = reserve(&m, c.layers * sizeof(Block));
    Pass pass = new_pass(&m, c, MIN(S, c.context), 1, false);
    if (m.failed) return release(m), NO_MEMORY;

    Model w = split(weights, c, blocks);
    unsigned mode = flush_denormals();
    for (long b = 0; b < B; b += LANES) {
        write_on(pass, w, c, text + b * S, starts + b, ends + b, MIN(LANES, B - b), S, stop);
    }
    restore_denormals(mode);
    release(m);
    return DONE;
}
