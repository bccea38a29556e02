"""The convolutional MNIST network in Keras 3, on its JAX back end. Nothing here names Frit."""

import os
from typing import Any

import frameworks


def build_model() -> Any:
    import keras  # It takes its back end when it is first imported.

    keras.utils.set_random_seed(0)
    layers = [keras.Input((28, 28, 1))]
    for features in 32, 64:
        layers += [keras.layers.Conv2D(features, 5, padding="same", activation="relu"), keras.layers.MaxPool2D()]
    layers += [
        keras.layers.Flatten(),
        keras.layers.Dense(1024, "relu"),
        keras.layers.Dropout(0.5),
        keras.layers.Dense(10),
    ]
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.Adam(1e-3), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


if __name__ == "__main__":
    os.environ["KERAS_BACKEND"] = "jax"
    steps, model = frameworks.arguments(__doc__).steps, build_model()

    def step(images: Any, labels: Any) -> Any:
        model.reset_metrics()
        return model.train_on_batch(images, labels)

    frameworks.train(step, model.predict_on_batch, steps)
