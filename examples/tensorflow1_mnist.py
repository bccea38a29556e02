"""The convolutional MNIST network as a TF1-style graph, with placeholders, fetches and a feed dict."""

import math
from typing import Any

import tensorflow.compat.v1 as tf

import frameworks
import frit.tensorflow


def layer(*shape: int) -> tuple[Any, Any]:
    return tf.Variable(tf.random.normal(shape, stddev=math.prod(shape[:-1]) ** -0.5)), tf.Variable(tf.zeros(shape[-1]))


if __name__ == "__main__":
    steps = frameworks.arguments(__doc__).steps
    tf.disable_eager_execution()
    images, labels = tf.placeholder(tf.float32, [None, 28, 28, 1]), tf.placeholder(tf.int32, [None])
    rate = tf.placeholder_with_default(0.0, [])
    x = images
    for w, b in layer(5, 5, 1, 32), layer(5, 5, 32, 64):
        x = tf.nn.max_pool(tf.nn.relu(tf.nn.conv2d(x, w, 1, "SAME") + b), 2, 2, "VALID")
    x = tf.nn.dropout(tf.nn.relu(tf.nn.xw_plus_b(tf.reshape(x, [-1, 3136]), *layer(3136, 1024))), rate=rate)
    logits = tf.nn.xw_plus_b(x, *layer(1024, 10))
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
    update = tf.train.AdamOptimizer(1e-3).minimize(loss)

    with frit.tensorflow.Session() as session:
        session.run(tf.global_variables_initializer())
        frameworks.train(
            lambda batch, truth: session.run([loss, update], {images: batch, labels: truth, rate: 0.5})[0],
            lambda batch: logits.eval({images: batch}),
            steps,
        )
