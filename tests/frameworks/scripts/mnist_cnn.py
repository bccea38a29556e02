"""The classic convolutional network with dropout, in an interactive session, with a timeline of its memory."""

from pathlib import Path

import common
import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.client import timeline

flags = common.arguments(steps=3, batch=10000, rate=1e-4)
tf.disable_eager_execution()
tf.set_random_seed(1)
session = tf.InteractiveSession()


def layer(*shape):
    return tf.Variable(tf.truncated_normal(shape, stddev=0.1)), tf.Variable(tf.constant(0.1, shape=shape[-1:]))


x, y_ = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.float32, [None, 10])
keep_prob = tf.placeholder(tf.float32)
h = tf.reshape(x, [-1, 28, 28, 1])
for w, b in layer(5, 5, 1, 32), layer(5, 5, 32, 64):
    h = tf.nn.relu(tf.nn.conv2d(h, w, strides=[1, 1, 1, 1], padding="SAME") + b)
    h = tf.nn.max_pool(h, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")
(w1, b1), (w2, b2) = layer(7 * 7 * 64, 1024), layer(1024, 10)
h = tf.nn.relu(tf.matmul(tf.reshape(h, [-1, 7 * 7 * 64]), w1) + b1)
y = tf.matmul(tf.nn.dropout(h, keep_prob), w2) + b2
loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels=y_, logits=y))
train_step = tf.train.AdamOptimizer(flags.rate).minimize(loss)
session.run(tf.global_variables_initializer())

images, labels = common.digits(flags.batch)
feed, clock = {x: images, y_: np.eye(10, dtype=np.float32)[labels]}, common.Clock()
print("loss", loss.eval(feed | {keep_prob: 1.0}))
options, metadata = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), tf.RunMetadata()
session.run(train_step, feed | {keep_prob: 0.5}, options, metadata)
trace = timeline.Timeline(metadata.step_stats).generate_chrome_trace_format(show_memory=True)
Path(flags.folder, "timeline.json").write_text(trace)
clock.tick()
for _ in range(flags.steps - 1):
    train_step.run(feed | {keep_prob: 0.5})
    clock.tick()
print("loss", loss.eval(feed | {keep_prob: 1.0}))
clock.report("step")
