"""A U-Net under MonitoredTrainingSession. It resumes from its folder, trains up to a step, and is evaluated."""

import common
import numpy as np
import tensorflow.compat.v1 as tf

flags = common.arguments(steps=10, batch=4, size=32)
tf.disable_v2_behavior()
random = np.random.default_rng(0)


def weights(name, *shape):
    start = random.normal(0, (2 / np.prod(shape[:3])) ** 0.5, shape)
    return tf.get_variable(name, initializer=np.float32(start))


def convolve(x, name, channels, size=3):
    bias = tf.get_variable(f"{name}/bias", [channels], initializer=tf.zeros_initializer())
    return tf.nn.bias_add(tf.nn.conv2d(x, weights(name, size, size, int(x.shape[3]), channels), 1, "SAME"), bias)


def unet(x, channels):
    across = tf.nn.relu(convolve(x, f"down{channels}", channels))
    if channels == 32:
        return across
    below = unet(tf.nn.max_pool(across, 2, 2, "SAME"), 2 * channels)
    shape = tf.stack([tf.shape(x)[0], *across.shape[1:]])
    up = tf.nn.conv2d_transpose(below, weights(f"up{channels}", 2, 2, channels, 2 * channels), shape, 2)
    return tf.nn.relu(convolve(tf.concat([across, up], 3), f"join{channels}", channels))


def pictures(seed):
    noise = np.random.default_rng(seed).normal(size=(flags.batch, flags.size, flags.size, 1))
    smooth = noise + np.roll(noise, 1, 1) + np.roll(noise, 1, 2)
    return {images: noise, masks: smooth[..., 0] > 0}


images = tf.placeholder(tf.float32, [None, flags.size, flags.size, 1])
masks = tf.placeholder(tf.int32, [None, flags.size, flags.size])
logits = convolve(unet(images, 8), "logits", 2, 1)
common.print_flops(logits.graph)
loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=masks, logits=logits))
global_step = tf.train.get_or_create_global_step()
train_op = tf.train.AdamOptimizer(3e-3).minimize(loss, global_step)
overlap, add_overlap = tf.metrics.mean_iou(masks, tf.argmax(logits, 3), 2)
tf.summary.scalar("loss", loss)

hooks = [tf.train.StopAtStepHook(last_step=flags.steps), tf.train.NanTensorHook(loss)]
with tf.train.MonitoredTrainingSession(checkpoint_dir=flags.folder, hooks=hooks, save_summaries_steps=4) as session:
    step = int(tf.train.load_variable(flags.folder, "global_step"))
    print("resumed", step)
    while not session.should_stop():
        print("loss", session.run([train_op, loss], pictures(step))[1])
        step += 1

with tf.Session() as session:
    tf.train.Saver().restore(session, tf.train.latest_checkpoint(flags.folder))
    session.run(tf.local_variables_initializer())
    print("loss", session.run([add_overlap, loss], pictures(1000))[1])
    print("overlap", session.run(overlap))
