"""The same model in JAX, as one jitted training step that donates its buffers."""

from functools import partial

import jax
import jax.numpy as jnp


def norm(x, w, name):
    centred = x - x.mean(-1, keepdims=True)
    unit = centred * jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
    return unit * w[name + ".weight"] + w[name + ".bias"]


def linear(x, w, name):
    return x @ w[name + ".weight"].T + w.get(name + ".bias", 0.0)


def logits(w, tokens, config):
    (B, T), H = tokens.shape, config.heads
    x = (w["token_embedding"][tokens] + w["position_embedding"][:T]).reshape(B * T, -1)
    for layer in range(config.layers):
        at = f"blocks.{layer}."
        qkv = linear(norm(x, w, at + "ln1"), w, at + "attn.qkv")
        q, k, v = (part.reshape(B, T, H, -1) for part in jnp.split(qkv, 3, axis=-1))
        scores = jnp.einsum("bthd,bshd->bhts", q * q.shape[-1] ** -0.5, k)
        p = jax.nn.softmax(jnp.where(jnp.tri(T, dtype=bool), scores, -1e30))
        x += linear(jnp.einsum("bhts,bshd->bthd", p, v).reshape(x.shape), w, at + "attn.proj")
        hidden = jax.nn.relu(linear(norm(x, w, at + "ln2"), w, at + "ffn.up"))
        x += linear(hidden, w, at + "ffn.down")
    return linear(norm(x, w, "ln_f"), w, "head").reshape(B, T, -1)


def loss(w, tokens, targets, config):
    log_p = jax.nn.log_softmax(logits(w, tokens, config))
    return -(jax.nn.one_hot(targets, config.vocab) * log_p).sum() / (targets >= 0).sum()


def step(state, tokens, targets, config, learning_rate, clip):
    value, g = jax.value_and_grad(loss)(state[0], tokens, targets, config)
    length = jnp.sqrt(sum((x * x).sum() for x in g.values()))
    g = jax.tree.map(lambda x: x * (clip / jnp.maximum(length, clip)), g)
    return adam(state, g, learning_rate), value


def adam(state, g, learning_rate):
    w, mean, square, t = state
    t += 1
    mean = jax.tree.map(lambda m, x: 0.9 * m + 0.1 * x, mean, g)
    square = jax.tree.map(lambda v, x: 0.999 * v + 0.001 * x * x, square, g)

    def moved(x, m, v):
        return x - learning_rate * m / (1 - 0.9**t) / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8)

    return jax.tree.map(moved, w, mean, square), mean, square, t


def first_state(parameters):
    w = {name: jnp.array(tensor) for name, tensor in parameters.items()}
    return w, jax.tree.map(jnp.zeros_like, w), jax.tree.map(jnp.zeros_like, w), jnp.zeros(())


def compiled_step(config, learning_rate, clip, stacked=False):
    one = partial(step, config=config, learning_rate=learning_rate, clip=clip)
    return jax.jit(jax.vmap(one) if stacked else one, donate_argnums=0)
