// The whole model in one kernel: the layers, put together as in transformer.py and step.c.
//
// A block of threads takes 16 × WARPS tokens, which are one sequence or several short ones, through
// every layer and back. A warp keeps its 16 tokens in registers. Warps meet only in attention, and
// to sum a weight's gradient. Products take halves and add in float32, and all else is float32.
// Every sum has a fixed order. cuda_layout.py defines the sizes in capitals: CT is the width in
// tiles of 16, and FT how many tiles of the hidden features are taken at a time.

template <template <int, int> class Affine, class Normal> struct Tensors {
    struct Head { Affine<CT, CT> qk, ov; };                  // Wkᵀ Wq and Wo Wv: see weights.cu
    struct Ffn { Affine<FT, CT> up; Affine<CT, FT> down; };  // FT tiles of the hidden features
    struct Block { Normal ln1; Head heads[H]; Normal ln2; Ffn ffn[FFN_PARTS]; } blocks[L];
    Normal ln_f;
    Affine<2, CT> head[HEAD_PARTS];
};
typedef Tensors<Linear, Norm> Model;
typedef Tensors<DLinear, DNorm> DModel;

// What one block of threads adds to the gradient and to the loss. All of it is times `scale`.
struct Part {
    DModel model;
    DLinear<(V + 15) / 16, CT> table;
    DTile positions[WARPS][CT];
    float losses[WARPS], targets[WARPS], scale, overflowed;
};

// Shared memory has these notes and then three boards. The last also serves as two narrow ones.
struct Notes { Query queries[WARPS][16]; int tokens[WARPS][16]; float log_miss[32]; };
FUNCTION Notes& notes() { return *(Notes*)shared; }
FUNCTION Bits* board(int i) { return shared + sizeof(Notes) / sizeof(Bits) + i * Wide::SIZE; }

// A warp's place among sequences of T tokens. Its own is held by the warps from `first` to `end`.
struct Seat {
    int warps, sequences, first, end;  // the first two count those in a sequence, and in a block
    FUNCTION Seat(int T) : warps((T + 15) / 16), sequences(WARPS / warps) {
        first = warp() / warps * warps, end = min(first + warps, WARPS);
    }
    FUNCTION Size sequence() const { return (Size)blockIdx.x * sequences + first / warps; }
    FUNCTION bool taken(Size B) const { return first + warps <= WARPS && sequence() < B; }
    FUNCTION int position(int s) const { return 16 * (warp() - first) + row(s); }
};

// What the forward pass keeps for the backward pass, which works out the rest again.
struct Kept { Normed normed1; Attended heads[H]; Normed normed2; };
struct Pass { Kept kept[L]; Normed normed; };

// Adds one head's part to dln. Board 0 has the norm's output, and `ln` this warp's rows of it.
template <class X>
FUNCTION void attention_backward(Stream& dln, DModel::Head& dw, Halves dx, X ln,
                                 const Attended& kept, const Model::Head& w, Seat seat) {
    const Wide keys{board(0)}, one{board(1)}, other{board(2)};
    one.post(kept.y);
    const auto dout = other.post(dx);
    __syncthreads();
    weight_gradient(dw.ov, other, one);
    const Halves dmixed = rounded(linear(dout, w.ov.wt));
    auto term = [&](int c, int i) { return number(kept.y[c], i) * number(dmixed[c], i); };
    const Rows y_dy = row_sums(1, term);
    if (lane() % 4 == 0) EACH(s, 2) notes().queries[warp()][row(s)] = {kept.log_total[s], y_dy[s]};
    __syncthreads();
    const auto dy = one.post(dmixed), q = other.post(rounded(linear(ln, w.qk.w)));
    __syncthreads();
    Stream dq_sums = {};
    LOOP(n, seat.first, warp() + 1) {  // this warp's tokens as queries: dq = dscores k
        const Weights found = softmax_backward(q, keys, dy, keys, n, notes().queries[warp()], true);
        mix(dq_sums, found.dscores, keys, n);
    }
    const Halves dq = rounded(dq_sums);
    LOOP(n, warp(), seat.end) {  // as values and keys: dv = pᵀ dy, and dk = dscoresᵀ q
        const Weights found = softmax_backward(ln, other, ln, one, n, notes().queries[n], false);
        mix(dln, found.p, one, n);
        mix(dln, found.dscores, other, n);
    }
    __syncthreads();
    dln = linear(other.post(dq), w.qk.wt, dln);
    __syncthreads();
    weight_gradient(dw.qk, other, keys, WARPS / 2);
    __syncthreads();
}

// x += attn(ln1(x)); x += ffn(ln2(x)). Layers take boards 0 and 1 by turns, which saves a barrier.
FUNCTION void block_forward(Stream& x, Kept& kept, const Model::Block& w, Seat seat, int layer) {
    const Wide keys{board(layer % 2)}, spare{board(2)};
    const auto ln1 = keys.post(norm_forward(kept.normed1 = normalised(x), w.ln1));
    __syncthreads();
    x = biased(w.heads[0].ov.bias, x);
    LOOP(h, 0, H) {
        const Halves q = rounded(linear(ln1, w.heads[h].qk.w));
        const Attended attended = kept.heads[h] = attention_forward(q, keys, seat.first);
        x = linear(attended.y, w.heads[h].ov.w, x);
    }
    const auto ln2 = spare.post(norm_forward(kept.normed2 = normalised(x), w.ln2));
    x = biased(w.ffn[0].down.bias, x);
    LOOP(n, 0, FFN_PARTS) {
        const auto up = linear(ln2, w.ffn[n].up.w, biased(w.ffn[n].up.bias));
        x = linear(activation_forward(up), w.ffn[n].down.w, x);
    }
}

FUNCTION void block_backward(Stream& dx, DModel::Block& dw, const Kept& kept, const Model::Block& w,
                             Seat seat) {
    const Wide lns{board(0)}, dys{board(1)};
    const Board<FT> hiddens{board(2)}, dups{board(2) + Board<FT>::SIZE};
    const auto ln2 = lns.post(norm_forward(kept.normed2, w.ln2)), dy = dys.post(rounded(dx));
    Stream dln2 = {}, dln1 = {};
    LOOP(n, 0, FFN_PARTS) {
        const auto up = linear(ln2, w.ffn[n].up.w, biased(w.ffn[n].up.bias));
        const auto dup = activation_backward(linear(dy, w.ffn[n].down.wt), up);
        const auto hidden = activation_forward(up);
        dln2 = linear(dup, w.ffn[n].up.wt, dln2);
        if (n > 0) __syncthreads();
        hiddens.post(hidden), dups.post(dup);
        __syncthreads();
        weight_gradient(dw.ffn[n].up, dups, lns);
        weight_gradient(dw.ffn[n].down, dys, hiddens, WARPS / 2);
    }
    norm_backward(dx, dw.ln2, dln2, kept.normed2, w.ln2);
    __syncthreads();
    const auto ln1 = lns.post(norm_forward(kept.normed1, w.ln1));
    LOOP(h, 0, H) {
        attention_backward(dln1, dw.heads[h], rounded(dx), ln1, kept.heads[h], w.heads[h], seat);
    }
    norm_backward(dx, dw.ln1, dln1, kept.normed1, w.ln1);
}

// Takes T tokens as far as the last norm. Later positions get token 0, and stand for nothing.
FUNCTION Halves forward(Pass& pass, const Model& w, const float* table, const Size* tokens, int T,
                        Seat seat) {
    Stream x;
    EACH(s, 2) {
        const int position = seat.position(s) < T ? seat.position(s) : 0;
        const int token = seat.position(s) < T ? tokens[position] : 0;
        if (lane() % 4 == 0) notes().tokens[warp()][row(s)] = token;
        EACH(c, CT) EACH(i, 8) if (const int at = 16 * c + column(i); side(i) == s) {
            x[c][i] = at < C ? table[token * C + at] + table[(V + position) * C + at] : 0;
        }
    }
    LOOP(layer, 0, L) block_forward(x, pass.kept[layer], w.blocks[layer], seat, layer);
    return norm_forward(pass.normed = normalised(x), w.ln_f);
}

struct OneHot {  // the tokens, as if they stood on a board
    FUNCTION Half transposed(int w, int v) const {
        Tile x;
        EACH(i, 8) x[i] = notes().tokens[w][column(i)] == 16 * v + row(side(i));
        return rounded(x);
    }
};

// Writes the gradient times 2 ^ exponent. Returns whether that has overflowed a half on the way.
FUNCTION bool backward(Part& part, const Model& w, const Pass& pass, Scored scored, Seat seat,
                       int exponent) {
    const Wide wide{board(0)};
    const Board<2> narrow{board(2)};
    const Halves ln = norm_forward(pass.normed, w.ln_f);
    wide.post(ln);
    Stream dln = {}, dx = {};
    LOOP(n, 0, HEAD_PARTS) {
        const auto dlogits = narrow.post(cross_entropy_backward(ln, w.head, n, scored, exponent));
        __syncthreads();
        weight_gradient(part.model.head[n], narrow, wide);
        dln = linear(dlogits, w.head[n].wt, dln);
        __syncthreads();
    }
    norm_backward(dx, part.model.ln_f, dln, pass.normed, w.ln_f);
    _Pragma("unroll 1") for (int layer = L - 1; layer >= 0; layer--) {
        block_backward(dx, part.model.blocks[layer], pass.kept[layer], w.blocks[layer], seat);
    }
    wide.post(rounded(dx));
    __syncthreads();
    weight_gradient(part.table, OneHot{}, wide);
    float total = 0;  // whatever has overflowed comes down to dx, and so to this
    EACH(c, CT) {
        Tile sum = {};
        if (warp() < seat.warps) LOOP(n, 0, seat.sequences) {
            const Half more = wide.tile(n * seat.warps + warp(), c);
            EACH(i, 8) total += sum[i] += number(more, i);
        }
        store(part.positions[warp()][c], sum);
    }
    return __syncthreads_or(!isfinite(total));
}

// Tokens and targets are (R, B, T). Writes each token's loss or, if `losses` is null, the parts.
// A run's own length decides which sequences share a block, so a stack's padding changes no bit.
// It is launched `again` for the parts that have overflowed: a loop here would cost registers.
extern "C" __launch_bounds__(32 * WARPS, RESIDENT) __global__ void step(
    float* losses, Part* __restrict__ parts, const Model* __restrict__ models, const int* lengths,
    const float* __restrict__ weights, const Size* tokens, const Size* targets, Size B, Size T,
    Size again
) {
    const Size run = blockIdx.y;
    const Seat seat(lengths[run]);
    Part* part = parts + run * gridDim.x + blockIdx.x;
    if ((Size)blockIdx.x * seat.sequences >= B || (again && !part->overflowed)) return;
    const Size start = (run * B + seat.sequence()) * T, length = seat.taken(B) ? lengths[run] : 0;
    Targets target;
    EACH(s, 2) target[s] = seat.position(s) < length ? targets[start + seat.position(s)] : -1;
    Pass pass;
    const Halves ln = forward(pass, models[run], weights + run * P, tokens + start, length, seat);
    const Scored scored = cross_entropy_forward(ln, models[run].head, target);
    if (losses) {
        if (lane() % 4 > 0) return;
        EACH(s, 2) if (target[s] >= 0) losses[start + seat.position(s)] = scored.loss[s];
        return;
    }

    // Halves have little range, so a power of two brings the block's largest dlogit to about 4.
    const float log_miss = lanes_max(fmaxf(scored.log_miss[0], scored.log_miss[1]), 32);
    if (lane() == 0) notes().log_miss[warp()] = log_miss;
    __syncthreads();
    const int below_1 = fminf(-LOG2E * lanes_max(notes().log_miss[lane() % WARPS], 32), 90);
    const int exponent = below_1 + (again ? -10 : 2);
    const float scale = ldexpf(1, exponent), share = scale / 4;  // four lanes hold each token
    const float loss = lanes_sum(share * (scored.loss[0] + scored.loss[1]), 32);
    const float count = lanes_sum(share * ((target[0] >= 0) + (target[1] >= 0)), 32);
    if (lane() == 0) part->losses[warp()] = loss, part->targets[warp()] = count;
    const bool overflowed = backward(*part, models[run], pass, scored, seat, exponent);
    if (threadIdx.x == 0) part->scale = scale, part->overflowed = overflowed;
}

// Greedy decoding, as in decode.py. A row of `text` is known up to its start, and the rest is a
// draft. A pass guesses every next token, and is sure of them up to its first change to the draft.
extern "C" __launch_bounds__(32 * WARPS, RESIDENT) __global__ void decode(
    Size* text, Size* starts, Size* ends, const Model* __restrict__ model,
    const float* __restrict__ weights, Size B, Size S, Size stop
) {
    const Seat seat(min(S - 1, (Size)CONTEXT));
    const Size b = seat.taken(B) ? seat.sequence() : blockIdx.x * seat.sequences;
    const bool writer = seat.taken(B) && threadIdx.x == 32 * seat.first;
    while (__syncthreads_or(writer && starts[b] < ends[b])) {
        const int first = max(starts[b] - CONTEXT, 0ll), T = min(S - 1 - first, (Size)CONTEXT);
        Pass pass;
        const Halves ln = forward(pass, *model, weights, text + b * S + first, T, seat);
        const int tokens[2] = {likeliest(ln, model->head, 0), likeliest(ln, model->head, 1)};
        if (lane() % 4 == 0) EACH(s, 2) notes().tokens[warp()][row(s)] = tokens[s];
        __syncthreads();
        bool sure = true;
        if (writer) for (int at = starts[b]; at < ends[b] && at <= first + T; at++) {
            const int t = at - 1 - first, token = notes().tokens[seat.first + t / 16][t % 16];
            if (sure) starts[b] = at + 1;
            if (sure && token == stop) ends[b] = at + 1;
            sure &= token == text[b * S + at];
            text[b * S + at] = token;
        }
    }
}
