"""The examples that have shared networks, as a person would write them in plain Keras.

Each function gives its networks by name, and for each phase a step. A step takes the batch's
inputs, targets and normal draws, and gives the loss.
"""

import keras
from keras import layers, ops

from tests.scripts.project import BACKEND, tf

DIGIT = (28, 28, 1)


def descend(optimizer, networks, loss_of):
    weights = [weight for network in networks for weight in network.trainable_weights]
    if BACKEND == "tensorflow":
        with tf.GradientTape() as tape:
            loss = loss_of()
        gradients = tape.gradient(loss, weights)
    else:
        import jax

        def at(values):
            with keras.StatelessScope(list(zip(weights, values, strict=True))):
                return loss_of()

        loss, gradients = jax.value_and_grad(at)([weight.value for weight in weights])
    optimizer.apply(gradients, weights)
    return float(loss)


def stack(shape, *parts):
    return keras.Sequential([keras.Input(shape), *parts])


def halving(widths, size=3, activation="relu", **options):
    return [layers.Conv2D(width, size, 2, activation=activation, **options) for width in widths]


def entropy(labels, logits):
    return ops.mean(keras.losses.sparse_categorical_crossentropy(labels, logits, from_logits=True))


def vae(activation="relu"):
    trunk = stack(
        DIGIT,
        *halving([32, 64], 3, activation, padding="same"),
        layers.Flatten(),
        layers.Dense(16, activation=activation),
    )
    encoder = keras.Model(trunk.inputs[0], [layers.Dense(2)(trunk.outputs[0]) for _ in range(2)])
    growing = [layers.Conv2DTranspose(width, 3, 2, "same", activation=activation) for width in (64, 32)]
    last = layers.Conv2DTranspose(1, 3, padding="same", activation="sigmoid")
    decoder = stack((2,), layers.Dense(3136, activation=activation), layers.Reshape((7, 7, 64)), *growing, last)
    adam = keras.optimizers.Adam()

    def bound(x, draw):
        mean, spread = encoder(x)
        again = decoder(mean + ops.exp(0.5 * spread) * draw)
        pixels = ops.sum(keras.losses.binary_crossentropy(x, again), (1, 2))
        return ops.mean(pixels - 0.5 * ops.sum(1 + spread - ops.square(mean) - ops.exp(spread), 1))

    def step(x, y, draws):
        return descend(adam, [encoder, decoder], lambda: bound(x["digit"], *draws))

    return {"encoder": encoder, "decoder": decoder}, [step]


def smooth_vae():
    return vae("silu")


def gan():
    artist = stack(
        (64,),
        layers.Dense(1568),
        layers.LeakyReLU(0.2),
        layers.Reshape((7, 7, 32)),
        layers.Conv2DTranspose(32, 4, 2, "same"),
        layers.LeakyReLU(0.2),
        layers.Conv2DTranspose(1, 4, 2, "same", activation="sigmoid"),
    )
    looking = [part for width in (16, 32) for part in (layers.Conv2D(width, 4, 2, "same"), layers.LeakyReLU(0.2))]
    critic = stack(DIGIT, *looking, layers.Flatten(), layers.Dense(1))
    adams = [keras.optimizers.Adam(5e-4, 0.5), keras.optimizers.Adam(5e-4, 0.5, use_ema=True)]

    def surprise(images, is_real):
        logits = critic(images)
        return keras.losses.BinaryCrossentropy(from_logits=True)(ops.full_like(logits, is_real), logits)

    def step(x, y, draws):
        loss = descend(adams[0], [critic], lambda: surprise(x["digit"], 1) + surprise(artist(x["code"]), 0))
        loss += descend(adams[1], [artist], lambda: surprise(artist(x["code"]), 1))
        if int(adams[1].iterations) == 20:
            adams[1].finalize_variable_values(artist.trainable_weights)
        return loss

    return {"artist": artist, "critic": critic}, [step]


def siamese():
    tower = stack(DIGIT, *halving([16, 32]), layers.Flatten(), layers.Dense(32))
    margin, adam = keras.Layer(), keras.optimizers.Adam()
    margin.add_weight((1,))

    def loss_of(x, same):
        distance = ops.sum(ops.square(tower(x["left"]) - tower(x["right"])), 1, keepdims=True)
        return keras.losses.BinaryCrossentropy(from_logits=True)(same, margin.weights[0] - distance)

    return {"tower": tower, "model": margin}, [lambda x, y, _: descend(adam, [tower, margin], lambda: loss_of(x, y))]


def distillation():
    teacher = stack(DIGIT, *halving([32, 64]), layers.Flatten(), layers.Dense(10))
    student = stack(DIGIT, layers.Flatten(), layers.Dense(32, activation="relu"), layers.Dense(10))
    adams = [keras.optimizers.Adam(), keras.optimizers.Adam(3e-3)]

    def imitation(x, y):
        logits = student(x)
        soft = keras.losses.KLDivergence()(ops.softmax(teacher(x) / 4), ops.softmax(logits / 4))
        return 0.7 * 16 * soft + 0.3 * entropy(y, logits)

    return {"teacher": teacher, "model": student}, [
        lambda x, y, _: descend(adams[0], [teacher], lambda: entropy(y, teacher(x))),
        lambda x, y, _: descend(adams[1], [student], lambda: imitation(x, y)),
    ]


def contrastive():
    encoder = stack(
        DIGIT, *halving([16, 32, 64], 3, "silu", padding="same"), layers.Flatten(), layers.Dense(64, activation="silu")
    )
    projector = stack((64,), layers.Dense(64, activation="silu"), layers.Dense(32))
    head, adams = stack((64,), layers.Dense(10)), [
        keras.optimizers.Adam(2e-3, epsilon=1e-4),
        keras.optimizers.Adam(1e-2, epsilon=1e-4),
    ]

    def picking(x):
        a, b = (ops.normalize(projector(encoder(x[view]))) for view in ("left", "right"))
        logits, twins = ops.matmul(a, ops.transpose(b)) / 0.2, ops.arange(len(a))
        return (entropy(twins, logits) + entropy(twins, ops.transpose(logits))) / 2

    return {"encoder": encoder, "projector": projector, "model": head}, [
        lambda x, y, _: descend(adams[0], [encoder, projector], lambda: picking(x)),
        lambda x, y, _: descend(adams[1], [head], lambda: entropy(y, head(encoder(x)))),
    ]
