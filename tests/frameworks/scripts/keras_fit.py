"""Keras's fit with callbacks; and then a compiled step, in a plain tf.function that loops over a dataset."""

import os

os.environ["KERAS_BACKEND"] = "tensorflow"

import common
import keras
import tensorflow as tf
from keras import layers

flags = common.arguments(steps=60, batch=128, epochs=4, jit=1)
keras.utils.set_random_seed(1)
images, labels = common.digits(flags.steps * flags.batch)
images = images.reshape(-1, 28, 28, 1)
model = keras.Sequential(
    [
        keras.Input((28, 28, 1)),
        layers.Conv2D(32, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(64, 3, use_bias=False),
        layers.BatchNormalization(),
        layers.ReLU(),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(128, activation="relu"),
        layers.Dense(10),
    ]
)
loss_of = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile(keras.optimizers.SGD(1e-3, momentum=0.9), loss_of, metrics=["accuracy"], jit_compile=bool(flags.jit))

clock = common.Clock()
callbacks = [
    keras.callbacks.ModelCheckpoint(f"{flags.folder}/model.keras"),
    keras.callbacks.LearningRateScheduler(lambda epoch: 1e-3 / (1 + epoch)),
    keras.callbacks.EarlyStopping(patience=9),
    keras.callbacks.LambdaCallback(on_train_batch_end=clock.tick),
]
held_out = images[: flags.batch], labels[: flags.batch]
history = model.fit(images, labels, flags.batch, flags.epochs, 0, callbacks, validation_data=held_out, shuffle=False)
for loss in history.history["loss"] + history.history["val_loss"]:
    print("loss", loss)
print("loss", float(loss_of(held_out[1], model.predict(held_out[0], flags.batch, verbose=0))))
clock.report("fit")


@tf.function(jit_compile=bool(flags.jit))
def step(batch, truth):
    with tf.GradientTape() as tape:
        loss = loss_of(truth, model(batch, training=True))
    model.optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
    return loss


@tf.function
def epoch(dataset):
    total = 0.0
    for batch, truth in dataset:
        total += step(batch, truth)
    return total / flags.steps


dataset, clock = tf.data.Dataset.from_tensor_slices((images, labels)).batch(flags.batch), common.Clock()
for _ in range(flags.epochs):
    print("loss", float(epoch(dataset)))
    clock.tick()
clock.times = [each / flags.steps for each in clock.times]
clock.report("loop")
