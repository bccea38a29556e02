/* The cost model of slicing. `summarize` walks a subgraph's members once, and records what they read, keep and write.
 * `price_of` then turns that summary into a time and a size, for any choice of slices. Slicing gains where arrays that
 * went through memory now stay in a cache. It loses by reading inputs again, by copying, by short vectors, and by
 * starting more steps. */
#include "plan/fit/price.h"

#include "passes/argmax.h"
#include "plan/cost.h"
#include "plan/fuse.h"

#include <math.h>

enum {
    SHARERS = 4,            /* A thread may count on this share of the last cache. */
    FULL_RUN = 64,          /* Fewer neighbouring elements than this do not fill a kernel's vectors. */
    STRIP_IDS = 32,         /* Nests that are so near each other would have been stages of one fusion. */
    ROWS_SHARING_LOADS = 4, /* A kernel reads a broadcast operand again for every so many rows. */
};

/* An array that the subgraph reads from outside, or reads many times. */
typedef struct traffic {
    double bytes;
    unsigned cuts;      /* A bit for each cut that it has. It is read again for every slice along the other cuts. */
    bool is_packed;     /* The library copies it into panels. */
    double usual_reads; /* How often it is read without slicing. */
    const frit_node *parameter; /* The parameter that it is, or is made from, if a nest reads it. */
} traffic;

/* A contiguous run of elements that a cut would shorten, and the time that is spent on such runs. */
typedef struct run {
    int cut;
    double elements, cycles;
} run;

typedef struct summary {
    frit_arena *arena;
    frit_pricing pricing;
    const frit_subgraph *subgraph;
    FRIT_VECTOR(traffic) inputs;
    double held_bytes;   /* The most that members have in memory at once, */
    double cached_bytes; /* and the same without the sums that epilogues take. */
    /* Passed between the library and other members. Strips already keep what passes between nests in the cache. */
    double passed_bytes;
    double copied_bytes, summed_bytes, largest_sum;
    /* These go through memory once more: inputs that a strip or an epilogue would have passed on, and results that
     * could have overwritten a parameter. */
    double displaced_bytes;
    FRIT_VECTOR(run) runs;
    int steps;
    int64_t least_rows; /* Of a slice. */
} summary;

double frit_op_cycles(const frit_machine *machine, const frit_node *op) {
    if (frit_has_trait(op, FRIT_TRAIT_LIBRARY))
        return machine->costs.flop * frit_library_flops(op);
    double total = 0;
    for (int r = 0; (op->op == FRIT_OP_WHILE || op->op == FRIT_OP_CASE) && r < op->region_count; r++)
        for (int i = 0; i < op->regions[r]->node_count; i++)
            total += frit_op_cycles(machine, op->regions[r]->nodes[i]);
    if (op->op == FRIT_OP_REDUCE || op->op == FRIT_OP_SCAN || frit_has_trait(op, FRIT_TRAIT_ELEMENTWISE))
        total += (frit_has_trait(op, FRIT_TRAIT_COSTLY) ? machine->costs.costly_op : machine->costs.simple_op) *
                 (double)frit_type_elements(op->operands[0]->type);
    return total;
}

double frit_memory_cycles(const frit_machine *machine, int64_t bytes) {
    return machine->costs.memory_byte * (double)bytes;
}

double frit_function_cycles(const frit_machine *machine, const frit_function *function) {
    double total = 0;
    for (int i = 0; i < function->node_count; i++) {
        const frit_node *op = function->nodes[i];
        bool moves_data = frit_has_trait(op, FRIT_TRAIT_LIBRARY) || op->op == FRIT_OP_REDUCE;
        total += frit_op_cycles(machine, op);
        for (int k = 0; moves_data && k < op->operand_count; k++)
            total += frit_memory_cycles(machine, frit_type_bytes(op->operands[k]->type));
    }
    return total;
}

static double byte_time(const summary *b, double bytes, bool is_one_thread) {
    const frit_machine *machine = b->pricing.machine;
    if (bytes <= (double)machine->caches.l2 && is_one_thread)
        return machine->costs.l2_byte;
    return bytes <= (double)machine->caches.l3 ? machine->costs.l3_byte : machine->costs.memory_byte;
}

/* The stored array that a value is mostly made from, or NULL. */
static const frit_node *source_of(const frit_facts *facts, const frit_node *value) {
    for (const frit_node *op = frit_producer_of(value); !facts->of[op->id].is_stored; op = frit_producer_of(value)) {
        if (!op->operand_count)
            return NULL;
        value = op->operands[op->operand_count > 1 && frit_splat_of(op->operands[0])];
    }
    return value;
}

/* Whether the value is a product's sums, and goes only through elementwise ops until it is stored. */
static bool goes_to_epilogue(const frit_facts *facts, const frit_node *value) {
    if (value->op != FRIT_OP_DOT && value->op != FRIT_OP_CONVOLUTION)
        return false;
    do {
        const frit_node_facts *known = &facts->of[value->id];
        if (!known->readers.count || known->is_result)
            return false;
        for (int r = 0; r < known->readers.count; r++)
            if (!frit_has_trait(known->readers.at[r], FRIT_TRAIT_ELEMENTWISE) && !frit_is_reshape(known->readers.at[r]))
                return false;
        value = known->readers.at[0];
    } while (!facts->of[value->id].is_stored);
    return true;
}

static void add_input(summary *b, const frit_node *op, int k) {
    const frit_subgraph *subgraph = b->subgraph;
    const frit_node *value = op->operands[k], *reader = op;
    frit_per_cut dimensions, factors;
    frit_cut_dimensions(subgraph, op, k, frit_mark_of(subgraph, op)->factors, &dimensions);
    bool is_packed = frit_has_trait(op, FRIT_TRAIT_LIBRARY);
    if (!is_packed && value->op == FRIT_OP_BROADCAST && frit_cut_factors(subgraph, value, dimensions, &factors)) {
        frit_cut_dimensions(subgraph, value, 0, factors, &dimensions);
        reader = value;
        value = value->operands[0];
    }
    const frit_node *source = source_of(subgraph->facts, value);
    if (!source)
        return;
    traffic input = {(double)frit_min(frit_type_bytes(value->type), frit_type_bytes(source->type)), 0, is_packed, 1,
                     !is_packed && source->op == FRIT_OP_PARAMETER ? source : NULL};
    const frit_node *maker = frit_producer_of(source);
    bool is_passed_on =
        frit_stands_alone(maker) ? goes_to_epilogue(subgraph->facts, source) : op->id - maker->id < STRIP_IDS;
    if (!is_packed && reader == op && is_passed_on && !frit_is_member(subgraph, maker))
        b->displaced_bytes += input.bytes;
    for (int c = 0; c < subgraph->cut_count; c++)
        input.cuts |= (unsigned)(dimensions.at[c] >= 0) << c;
    if (!is_packed)
        input.usual_reads = (double)frit_type_elements(frit_result_type(reader, 0)) /
                            (double)frit_max(frit_type_elements(value->type), 1) / ROWS_SHARING_LOADS;
    FRIT_PUSH(b->arena, b->inputs, input);
}

/* The share of an op's traffic with memory that its arithmetic does not hide. */
static double exposure(const summary *b, const frit_node *op, double bytes) {
    const frit_machine *machine = b->pricing.machine;
    return frit_has_trait(op, FRIT_TRAIT_LIBRARY)
               ? fmax(1 - frit_op_cycles(machine, op) / (machine->costs.memory_byte * bytes), 0)
               : 1;
}

bool frit_reads_from_memory(const frit_node *op) {
    return frit_has_trait(op, FRIT_TRAIT_LIBRARY) ||
           (frit_argmax_monoid(op) != FRIT_OP_COUNT &&
            frit_producer_of(op->operands[0])->op == FRIT_OP_OPTIMIZATION_BARRIER);
}

/* A member that reads the value from memory, or NULL. */
static const frit_node *library_reader(const frit_subgraph *subgraph, const frit_node *value) {
    const frit_node_facts *facts = &subgraph->facts->of[value->id];
    for (int r = 0; r < facts->readers.count; r++) {
        const frit_node *reader = facts->readers.at[r];
        if (frit_is_member(subgraph, reader) &&
            (frit_is_reshape(reader) || reader->op == FRIT_OP_OPTIMIZATION_BARRIER)) {
            const frit_node *passed = subgraph->facts->of[reader->id].values[0];
            reader = passed ? library_reader(subgraph, passed) : NULL;
        }
        if (reader && frit_is_member(subgraph, reader) && frit_reads_from_memory(reader))
            return reader;
    }
    return NULL;
}

static bool reads_parameter_like(const summary *b, const frit_node *value) {
    for (int i = 0; i < b->inputs.count; i++)
        if (b->inputs.at[i].parameter && frit_type_equal(b->inputs.at[i].parameter->type, value->type))
            return true;
    return false;
}

static void add_runs(summary *b, const frit_node *op) {
    double time = frit_op_cycles(b->pricing.machine, op);
    for (int port = -1; time > 0 && port < frit_min(op->operand_count, 2); port++) {
        frit_ints shape = port < 0 ? frit_result_type(op, 0).shape : op->operands[port]->type.shape;
        frit_per_cut dimensions;
        frit_cut_dimensions(b->subgraph, op, port, frit_mark_of(b->subgraph, op)->factors, &dimensions);
        for (int c = 0; c < b->subgraph->cut_count; c++) {
            int d = dimensions.at[c];
            if (d >= 0)
                FRIT_PUSH(b->arena, b->runs,
                          (run){c, (double)frit_ints_product((frit_ints){shape.at + d, shape.count - d}), time / 2});
        }
    }
}

typedef struct holding {
    double held, cached;
} holding;

/* `changes` gets, for each id from the subgraph's first, by how much the bytes that members hold change there. */
static void add_member(summary *b, const frit_node *op, holding *changes) {
    const frit_subgraph *subgraph = b->subgraph;
    const frit_node_facts *facts = &subgraph->facts->of[op->id];
    bool is_library = frit_has_trait(op, FRIT_TRAIT_LIBRARY);
    for (int k = 0; k < op->operand_count; k++)
        if ((!frit_is_member(subgraph, op->operands[k]) || op->op == FRIT_OP_BROADCAST) &&
            op->operands[k]->type.shape.count)
            add_input(b, op, k);
    b->steps += facts->is_stored;
    if (op->op == FRIT_OP_TOP_K && frit_mark_of(subgraph, op)->is_summed) {
        frit_ints shape = op->operands[0]->type.shape;
        int64_t row_length = shape.at[shape.count - 1] / subgraph->rows[0];
        b->least_rows = frit_max(b->least_rows, frit_ceil_div(op->attrs.top_k->k, row_length));
    }
    add_runs(b, op);
    for (int i = 0; i < frit_result_count(op); i++) {
        const frit_node *value = facts->values[i];
        double bytes = (double)frit_type_bytes(frit_result_type(op, i));
        frit_per_cut dimensions;
        frit_cut_dimensions(subgraph, op, ~i, frit_mark_of(subgraph, op)->factors, &dimensions);
        if (dimensions.at[0] < 0 && value) {
            b->summed_bytes += op->op == FRIT_OP_SCATTER ? 0 : bytes;
            b->largest_sum = fmax(b->largest_sum, is_library ? bytes : 0);
        } else if (value && facts->is_stored) {
            const frit_node *reader = library_reader(subgraph, value);
            if (!is_library && subgraph->facts->of[value->id].is_result && reads_parameter_like(b, value))
                b->displaced_bytes += bytes;
            bool is_taken = goes_to_epilogue(subgraph->facts, value);
            holding *made = &changes[op->id - subgraph->first];
            holding *freed =
                &changes[frit_min(subgraph->facts->of[value->id].reach, subgraph->last) + 1 - subgraph->first];
            *made = (holding){made->held + bytes, made->cached + (is_taken ? 0 : bytes)};
            *freed = (holding){freed->held - bytes, freed->cached - (is_taken ? 0 : bytes)};
            if ((is_library || reader) && frit_mark_of(subgraph, value)->is_output)
                b->copied_bytes += 2 * bytes;
            else if ((is_library && !is_taken) || reader)
                b->passed_bytes += bytes * (exposure(b, op, bytes) + (reader ? exposure(b, reader, bytes) : 1));
        }
    }
}

static summary summarize(frit_arena *arena, const frit_subgraph *subgraph, frit_pricing pricing) {
    summary b = {.arena = arena, .pricing = pricing, .subgraph = subgraph, .least_rows = 1};
    holding *changes = FRIT_ARRAY(arena, holding, subgraph->last - subgraph->first + 2), now = {0};
    for (int id = subgraph->first; id <= subgraph->last; id++) {
        const frit_node *op = subgraph->facts->function->nodes[id];
        if (frit_mark_of(subgraph, op)->is_member)
            add_member(&b, op, changes);
        b.held_bytes = fmax(b.held_bytes, now.held += changes[id - subgraph->first].held);
        b.cached_bytes = fmax(b.cached_bytes, now.cached += changes[id - subgraph->first].cached);
    }
    return b;
}

/* The share of time that is lost because so short a run does not fill the vectors. */
static double waste_of(double run_elements) {
    return fmax(FULL_RUN / run_elements - 1, 0) / 3;
}

static frit_price price_of(const summary *b, const int64_t *slice_rows) {
    const frit_costs *costs = &b->pricing.machine->costs;
    const frit_subgraph *subgraph = b->subgraph;
    double shares[FRIT_MAX_CUTS], share = 1, slices = 1, time = 0, copied_input = 0;
    for (int c = 0; c < subgraph->cut_count; c++) {
        shares[c] = (double)slice_rows[c] / (double)subgraph->rows[c];
        share *= shares[c];
        slices *= (double)frit_ceil_div(subgraph->rows[c], slice_rows[c]);
    }
    for (const run *r = b->runs.at; r < b->runs.at + b->runs.count; r++)
        time += r->cycles * (waste_of(shares[r->cut] * r->elements) - waste_of(r->elements));
    bool is_one_thread = b->pricing.is_one_thread || !subgraph->has_sums;
    int innermost = frit_innermost_cut(subgraph);
    for (const traffic *input = b->inputs.at; input < b->inputs.at + b->inputs.count; input++) {
        double part = input->bytes;
        for (int c = 0; c < subgraph->cut_count; c++)
            part *= input->cuts >> c & 1 ? shares[c] : 1;
        double usual = fmax(input->usual_reads, 1) * input->bytes, again = fmax(slices * part - usual, 0);
        double near = byte_time(b, part, true), far = byte_time(b, input->bytes, true);
        /* The input's slice stays in the cache if it changes only with the outermost cut, or if it has every cut but
         * perhaps the innermost. */
        bool stays = !(input->cuts & ~(1U << subgraph->outermost)) ||
                     (input->cuts | 1U << innermost) + 1 == 1U << subgraph->cut_count;
        time += again * ((stays ? near : far) + (input->is_packed ? costs->copied_byte : 0));
        time += (usual - (stays ? input->bytes : fmin(slices * part, usual))) * (near - far);
        time += input->is_packed && input->cuts ? costs->copied_byte * (stays ? input->bytes : slices * part) : 0;
        copied_input = fmax(copied_input, input->is_packed && input->cuts ? part : 0);
    }
    double held = share * b->held_bytes + copied_input, cached = share * b->cached_bytes + copied_input;
    /* Threads with large slices of their own would crowd each other out of the shared cache. */
    const frit_caches *caches = &b->pricing.machine->caches;
    if (!is_one_thread || cached <= (double)frit_max(caches->l2, caches->l3 / SHARERS))
        time += b->passed_bytes *
                (byte_time(b, cached, is_one_thread) - byte_time(b, b->cached_bytes, b->pricing.is_one_thread));
    time += 2 * costs->memory_byte * b->displaced_bytes + costs->copied_byte * b->copied_bytes +
            slices * b->steps * (is_one_thread ? costs->step_start : costs->task);
    /* Each slice passes over every sum about three times, to add its own term. */
    time += slices * 3 * b->summed_bytes * byte_time(b, b->summed_bytes, b->pricing.is_one_thread);
    return (frit_price){time, (int64_t)fmin(held + b->largest_sum, 0x1p62), (int64_t)slices};
}

/* The next smaller slice: about two thirds as many rows, or 0 if there is none. It divides `all` if a divisor is near,
 * or if `must_divide` is set. */
static int64_t fewer_rows(int64_t all, int64_t rows, bool must_divide) {
    int64_t most = frit_min(2 * rows / 3, all / 2);
    for (int64_t slices = most ? frit_ceil_div(all, most) : all + 1, tries = 0; slices <= all; slices++) {
        if (all % slices == 0)
            return all / slices;
        if (++tries > 4096 || (!must_divide && 2 * (all / slices) < most))
            return must_divide ? 1 : most;
    }
    return 0;
}

/* The cut that the most bytes of input depend on goes outermost, so that their slices stay in the cache. */
static void order_cuts(frit_subgraph *subgraph, const summary *b) {
    double bytes[FRIT_MAX_CUTS] = {0};
    int heaviest = 0;
    for (int c = 0; c < subgraph->cut_count; c++) {
        for (int i = 0; i < b->inputs.count; i++)
            bytes[c] += b->inputs.at[i].cuts >> c & 1 ? b->inputs.at[i].bytes : 0;
        heaviest = bytes[c] > 2 * bytes[heaviest] ? c : heaviest;
    }
    subgraph->outermost = heaviest;
}

frit_price frit_choose_slices(frit_arena *scratch, frit_subgraph *subgraph, frit_pricing pricing, int64_t room) {
    summary b = summarize(scratch, subgraph, pricing);
    order_cuts(subgraph, &b);
    int64_t rows[FRIT_MAX_CUTS];
    memcpy(rows, subgraph->rows, sizeof rows);
    frit_price best = {INFINITY, INT64_MAX, 0};
    for (;;) {
        /* Each round shrinks the cut that it is cheapest to shrink. */
        frit_price next = {INFINITY, 0, 0};
        int64_t next_rows[FRIT_MAX_CUTS];
        for (int c = 0; c < subgraph->cut_count; c++) {
            int64_t tried[FRIT_MAX_CUTS];
            memcpy(tried, rows, sizeof rows);
            tried[c] = fewer_rows(subgraph->rows[c], rows[c], subgraph->cut_count > 1);
            frit_price price = tried[c] >= b.least_rows ? price_of(&b, tried) : next;
            if (price.cycles < next.cycles) {
                next = price;
                memcpy(next_rows, tried, sizeof rows);
            }
        }
        if (!next.slices)
            return best;
        memcpy(rows, next_rows, sizeof rows);
        /* Until something fits, a smaller slice is taken only if it fits or saves an eighth. After that, only if it is
         * faster. */
        bool is_better = best.bytes > room ? next.bytes <= room || next.bytes < best.bytes - best.bytes / 8
                                           : next.bytes <= room && next.cycles < best.cycles;
        if (is_better) {
            best = next;
            memcpy(subgraph->slice_rows, rows, sizeof rows);
        }
    }
}
