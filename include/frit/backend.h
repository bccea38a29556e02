/* Adding a device to Frit, from a library that is built apart and links with nothing. docs/backends.md is the guide.
 *
 * FRIT_DEVICES names the library. Frit offers it each op of a program, groups those that it takes into functions, and
 * has it compile and run them. The rest runs on the CPU.
 *
 * Frit calls the table from any thread, and from several at once, but gives each queue to one thread at a time. */
#ifndef FRIT_BACKEND_H
#define FRIT_BACKEND_H

#include <frit/frit.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It changes only if a table's meaning does, and Frit goes on loading the earlier ones. Both tables may grow. */
#define FRIT_BACKEND_VERSION 1

/* A function is a list of nodes: its parameters in order, and then the rest, each after its operands. A node is one
 * value. These, and all that is read from them, last only for the call that is given them. */
typedef struct frit_function frit_function;
typedef struct frit_node frit_node;

/* What Frit offers to a back end. It lasts as long as the process. */
typedef struct frit_host {
    size_t size;
    /* Makes a status, which Frit frees once it is returned. The message is copied. */
    frit_status (*error)(frit_code code, const char *message);

    int (*node_count)(const frit_function *function);
    int (*parameter_count)(const frit_function *function);
    int (*result_count)(const frit_function *function);
    const frit_node *(*node)(const frit_function *function, int index);
    const frit_node *(*result)(const frit_function *function, int index);
    /* Calls `receive` with the function as a StableHLO module, for a back end that has a reader of its own. */
    frit_status (*print)(const frit_function *function, void (*receive)(const char *text, void *context),
                         void *context);

    /* Such as "stablehlo.add". A parameter is a "frit.parameter". An op that may have several results, such as a
     * reduce, has no value of its own: each "frit.result" that uses it picks one, by its attribute "index". */
    const char *(*op)(const frit_node *node);
    int (*index)(const frit_node *node); /* In its function. */
    frit_type (*type)(const frit_node *node);
    int (*operand_count)(const frit_node *node);
    const frit_node *(*operand)(const frit_node *node, int index);
    int (*region_count)(const frit_node *node);
    /* A region sees nothing but its parameters. */
    const frit_function *(*region)(const frit_node *node, int index);
    /* An attribute, by its name in StableHLO. A single number, a bool or an enumeration is a list of one. Enumerations
     * are numbered as in VHLO, and lists are whole, with their defaults filled in. The count is -1 if there is none. */
    frit_ints (*attribute)(const frit_node *node, const char *name);
    /* All the elements of a "stablehlo.constant"; otherwise NULL. */
    const void *(*elements)(const frit_node *node);
} frit_host;

/* What a back end offers to Frit. Every entry must be set. `device`, `memory`, `queue` and `executable` are whatever
 * the back end makes them. */
typedef struct frit_backend {
    size_t size;
    int version;      /* FRIT_BACKEND_VERSION */
    const char *name; /* For the log and for reports. */

    /* Frit opens the device once for all its users in the process, and closes it after all else is given back. */
    frit_status (*open)(void **device);
    void (*close)(void *device);

    /* Returns NULL to take the node. Otherwise it returns the reason, which users see, and which Frit copies at once.
     * Frit does not offer parameters, results, empty arrays or ops with effects. */
    const char *(*refuse)(void *device, const frit_node *node);
    /* The function has only nodes that were taken. */
    frit_status (*compile)(void *device, const frit_function *function, void **executable);
    void (*destroy)(void *device, void *executable);

    /* Frit releases memory only when no queue may touch it. */
    frit_status (*allocate)(void *device, size_t bytes, void **memory);
    void (*release)(void *device, void *memory);

    /* A queue does its work in order. The three calls that add work may return before it is done, and all that they
     * are given lasts until `finish`. Arrays are dense and row-major. */
    frit_status (*open_queue)(void *device, void **queue);
    void (*close_queue)(void *queue);
    frit_status (*upload)(void *queue, void *memory, const void *host, size_t bytes);
    frit_status (*download)(void *queue, void *host, void *memory, size_t bytes);
    /* The lists have memory for each parameter, which is only read, and for each result. */
    frit_status (*launch)(void *queue, void *executable, void *const *parameters, void *const *results);
    /* Waits until the queue is empty, even after a failure, and returns the first one since the last `finish`. */
    frit_status (*finish)(void *queue);
} frit_backend;

/* The library defines this. Frit may call it more than once. The table must last as long as the process. */
FRIT_API const frit_backend *frit_backend_entry(const frit_host *host);

#ifdef __cplusplus
}
#endif

#endif
