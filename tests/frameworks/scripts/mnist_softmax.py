"""Softmax regression with the JIT turned on, and a timeline of its last step."""

from pathlib import Path

import common
import tensorflow.compat.v1 as tf
from tensorflow.python.client import timeline

flags = common.arguments(steps=100, batch=100)
tf.disable_v2_behavior()
x, labels = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.int64, [None])
y = tf.matmul(x, tf.Variable(tf.zeros([784, 10]))) + tf.Variable(tf.zeros([10]))
loss = tf.losses.sparse_softmax_cross_entropy(labels=labels, logits=y)
train_step = tf.train.GradientDescentOptimizer(0.02).minimize(loss)

config = tf.ConfigProto()
config.graph_options.optimizer_options.global_jit_level = tf.OptimizerOptions.ON_1
session = tf.Session(config=config)
tf.global_variables_initializer().run(session=session)
for step in range(flags.steps - 1):
    session.run(train_step, dict(zip((x, labels), common.digits(flags.batch, step), strict=True)))

feed, metadata = dict(zip((x, labels), common.digits(flags.batch), strict=True)), tf.RunMetadata()
session.run(train_step, feed, options=tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), run_metadata=metadata)
Path(flags.folder, "timeline.json").write_text(timeline.Timeline(metadata.step_stats).generate_chrome_trace_format())

accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(y, 1), labels), tf.float32))
print("loss", session.run(loss, feed))
print("accuracy", session.run(accuracy, feed))
session.close()
