"""Runs TensorFlow's graphs on Frit, by giving TensorFlow a copy in which each cluster is one op.

    functions, sessions   catch a graph as it is about to run
    rewrite               makes its copy, with the help of:
        support           which ops Frit can take
        clusters          which of them can run as one
        bodies, calls     a cluster as a function, and the nodes that stand for it
    kernel                the op itself, which is in C and calls back for each new set of shapes, to:
        programs, export  have TensorFlow write the cluster as StableHLO, and Frit compile that

The script's own graphs never change, so what it saves has no trace of Frit.
"""
