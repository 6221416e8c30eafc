// The plain model's loss, gradient and decoding in float32: the layers, put together as in
// transformer.py. c_step.py calls this, and says what it does to attention's weights first.
#include <stdlib.h>

#include "layers.h"

typedef struct { int64_t vocab, context, width, layers, heads; } Config;

// The tensors, in the order of config.py. Their gradients lie likewise.
typedef struct { Norm ln1; Linear qkv, proj; Norm ln2; Ffn ffn; } Block;
typedef struct { float *table, *positions; Block *blocks; Norm ln_f; Linear head; } Model;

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
    model.table = take(&flat, c.vocab * C);
    model.positions = take(&flat, c.context * C);
    for (Block *w = blocks; w < blocks + c.layers; w++) {
        w->ln1 = take_norm(&flat, C);
        w->qkv = take_linear(&flat, 3 * C, C, false);
        if (c.heads == 1) w->qkv.out = C;  // only q is left: see `head`
        w->proj = take_linear(&flat, C, C, true);
        w->ln2 = take_norm(&flat, C);
        w->ffn.up = take_linear(&flat, 4 * C, C, true);
        w->ffn.down = take_linear(&flat, C, 4 * C, true);
    }
    model.ln_f = take_norm(&flat, C);
    model.head = take_linear(&flat, c.vocab, C, true);
    return model;
}

// What a block's forward pass keeps for its backward pass, or the gradients of that.
typedef struct { Rows normed1, ln1, qkv, p, mixed, normed2, ln2, hidden; } Kept;

static Kept span_of(Kept k, long t, long T) {
    return (Kept){
        span(k.normed1, t, T), span(k.ln1, t, T), span(k.qkv, t, T), span(k.p, t, T),
        span(k.mixed, t, T), span(k.normed2, t, T), span(k.ln2, t, T), span(k.hidden, t, T),
    };
}

// Head h of a span that starts at token t. A lone head's keys and values are the norm's output.
static Head head(Kept k, long h, long H, long t) {
    long C = k.ln1.C, D = C / H, S = t + k.ln1.T;
    Rows ln1 = span(k.ln1, -t, S), qkv = span(k.qkv, -t, S);  // back to the first token
    return (Head){
        .q = features(k.qkv, h * D, D),
        .k = H == 1 ? ln1 : features(qkv, C + h * D, D),
        .v = H == 1 ? ln1 : features(qkv, 2 * C + h * D, D),
        .p = features(k.p, h * (k.p.C / H), S),
        .y = features(k.mixed, h * D, D),
    };
}

// x += attn(ln1(x)); x += ffn(ln2(x)), on a span that starts at token t.
static void block_forward(Rows x, Block w, Kept k, long H, long t) {
    norm_forward(k.ln1, k.normed1, x, w.ln1);
    linear_forward(k.qkv, k.ln1, w.qkv);
    EACH(h, H) attention_forward(head(k, h, H, t));
    affine_forward(x, k.mixed, w.proj);

    norm_forward(k.ln2, k.normed2, x, w.ln2);
    ffn_forward(x, k.hidden, k.ln2, w.ffn);
}

// The later spans have already added their part to this one's keys and values.
static void block_backward(Rows dx, Block dw, Block w, Kept d, Kept k, long H, long t) {
    ffn_backward(d.ln2, dw.ffn, d.hidden, dx, k.hidden, k.ln2, w.ffn);
    norm_backward(dx, dw.ln2, d.ln2, k.normed2, w.ln2);

    affine_backward(d.mixed, dw.proj, dx, k.mixed, w.proj);
    EACH(h, H) attention_backward(head(d, h, H, t), head(k, h, H, t));
    linear_backward(d.ln1, dw.qkv, d.qkv, k.ln1, w.qkv);
    norm_backward(dx, dw.ln1, d.ln1, k.normed1, w.ln1);
}

typedef struct { Kept *kept, d; Rows x, normed, ln_f, dln_f, logits; } Pass;

// Takes the tokens from `first` to T through every block. Those before have left their keys.
static void read_tokens(Pass pass, Model w, Config c, Batch batch, long first, long T) {
    batch.tokens += first, w.positions += first * c.width;
    embedding_forward(span(pass.x, first, T - first), batch, w.table, w.positions);
    EACH(layer, c.layers) for (long t = first; t < T; t += SPAN) {
        long n = MIN(SPAN, T - t);
        Kept k = span_of(pass.kept[layer], t, n);
        block_forward(span(pass.x, t, n), w.blocks[layer], k, c.heads, t);
    }
}

// The logits of n tokens from t on.
static Rows logits_at(Pass pass, Model w, long t, long n) {
    Rows ln_f = span(pass.ln_f, 0, n), logits = span(pass.logits, 0, n);
    norm_forward(ln_f, pass.normed, span(pass.x, t, n), w.ln_f);
    clear(logits);
    affine_forward(logits, ln_f, w.head);
    return logits;
}

// The losses. With `dw` it also goes back through the head, and leaves dx in the place of x.
static void forward(Pass pass, Model *dw, Model w, Config c, Batch batch, long T, float share) {
    read_tokens(pass, w, c, batch, 0, T);
    for (long t = 0; t < T; t += SPAN) {
        long n = MIN(SPAN, T - t);
        Rows x = span(pass.x, t, n), logits = logits_at(pass, w, t, n);
        Rows ln_f = span(pass.ln_f, 0, n), dln_f = span(pass.dln_f, 0, n);
        cross_entropy_forward(batch, t, logits);
        if (!dw) continue;
        cross_entropy_backward(logits, batch, t, share);
        affine_backward(dln_f, dw->head, logits, ln_f, w.head);
        clear(x);
        norm_backward(x, dw->ln_f, dln_f, pass.normed, w.ln_f);
    }
}

static void backward(Pass pass, Model dw, Model w, Config c, Batch batch, long T) {
    for (long layer = c.layers - 1; layer >= 0; layer--) {
        clear(span(pass.d.ln1, 0, T));
        clear(span(pass.d.qkv, 0, T));
        for (long t = (T - 1) / SPAN * SPAN; t >= 0; t -= SPAN) {
            long n = MIN(SPAN, T - t);
            // Only what reaches keys and values outlasts the span. The rest reuses the first rows.
            Kept k = span_of(pass.kept[layer], t, n), d = span_of(pass.d, 0, n);
            d.ln1 = span(d.ln1, t, n), d.qkv = span(d.qkv, t, n);
            block_backward(span(pass.x, t, n), dw.blocks[layer], w.blocks[layer], d, k, c.heads, t);
        }
    }
    embedding_backward(dw.table, dw.positions, span(pass.x, 0, T), batch);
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

// With T rows for what keys and values come from, and `rest` for the others.
static Kept new_kept(Memory *m, Config c, long T, long rest) {
    long C = c.width;
    return (Kept){
        .normed1 = new_rows(m, rest, C + 1),
        .ln1 = new_rows(m, T, C),
        .qkv = new_rows(m, T, c.heads == 1 ? C : 3 * C),
        .p = new_rows(m, rest, c.heads * T),
        .mixed = new_rows(m, rest, C),
        .normed2 = new_rows(m, rest, C + 1),
        .ln2 = new_rows(m, rest, C),
        .hidden = new_rows(m, rest, 4 * C),
    };
}

static Pass new_pass(Memory *m, Config c, long T) {
    Pass pass = {
        .kept = reserve(m, c.layers * sizeof(Kept)),
        .d = new_kept(m, c, T, SPAN),
        .x = new_rows(m, T, c.width),
        .normed = new_rows(m, SPAN, c.width + 1),
        .ln_f = new_rows(m, SPAN, c.width),
        .dln_f = new_rows(m, SPAN, c.width),
        .logits = new_rows(m, SPAN, c.vocab),
    };
    EACH(layer, c.layers) if (!m->failed) pass.kept[layer] = new_kept(m, c, T, T);
    return pass;
}

// What follows a batch's last target affects no loss.
static long needed_length(Batch batch) {
    for (long T = batch.stride; T > 0; T--) {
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
    return (2 * c.vocab + c.context + c.layers * (12 * c.width + 10) + 2) * c.width + c.vocab;
}

// Takes B sequences of T tokens. Writes the loss of each token whose target is not -1 and, unless
// `gradient` is NULL, adds that of share · Σ losses to it. The weights are P floats.
int step(const Config *config, float *weights, const int64_t *tokens, const int64_t *targets,
         float *losses, float *gradient, long P, long B, long T, float share) {
    Config c = *config;
    long L = c.layers;
    if (T < 1 || T > c.context || P != parameter_count(c)) return BAD_INPUT;
    if (!within(tokens, B * T, 0, c.vocab)) return BAD_INPUT;
    if (!within(targets, B * T, -1, c.vocab)) return BAD_INPUT;

    Memory m = {0};
    Block *blocks = reserve(&m, 2 * L * sizeof(Block));
    Pass pass = new_pass(&m, c, T);
    if (m.failed) return release(m), NO_MEMORY;

    Model w = split(weights, c, blocks), dw = gradient ? split(gradient, c, blocks + L) : w;
    unsigned mode = flush_denormals();
    for (long b = 0; b < B; b += LANES) {
        Batch batch = {tokens + b * T, targets + b * T, losses + b * T, MIN(LANES, B - b), T};
        long needed = needed_length(batch);
        forward(pass, gradient ? &dw : NULL, w, c, batch, needed, share);
        if (gradient && needed) backward(pass, dw, w, c, batch, needed);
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
        Batch window = {text + first, .B = B, .stride = S};
        read_tokens(pass, w, c, window, first ? 0 : read, at - first);  // if it slides, afresh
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
    Pass pass = new_pass(&m, c, MIN(S, c.context));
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
