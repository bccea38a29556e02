"""The convolutional MNIST network in TensorFlow 2: a GradientTape step with a Keras optimizer."""

import os
from typing import Any

import tensorflow as tf

import frameworks
import frit.tensorflow
from keras_mnist import build_model

if __name__ == "__main__":
    os.environ["KERAS_BACKEND"] = "tensorflow"
    arguments = frameworks.arguments(__doc__, ("--xla", "use tf.function(jit_compile=True), to compare"))
    compile_function = tf.function if arguments.xla else frit.tensorflow.function
    model = build_model()

    def step(images: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = model.loss(labels, model(images, training=True))
        model.optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    frameworks.train(
        compile_function(step, jit_compile=True), compile_function(model, jit_compile=True), arguments.steps
    )
