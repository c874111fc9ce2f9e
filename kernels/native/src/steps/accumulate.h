/* Reducing lines of any type, or with `running` keeping the result so far at each element. Floats are accumulated as
 * doubles, as PyTorch's running sums are, and the others as int64, which wraps. */
#include "../lines.h"
#include "../numbers.h"

/* The output is real if the input is. `indices` is laid out as the output, and says where each extreme is: the first
 * of equals, or with `running` the latest. NaN beats any number. A real result is divided by `divisor`. */
STEP(accumulate, reduction function, bool running, OPTIONAL typed_output out, OPTIONAL int64_t *indices,
     typed_input input, int64_t divisor, lines lines);

typedef struct {
    /* For each line in hand. */
    number totals[NUMBER_RUN];
    int64_t places[NUMBER_RUN];
    /* For each element in hand. A term is replaced by the total that includes it. */
    number terms[NUMBER_RUN];
    int64_t places_so_far[NUMBER_RUN];
} accumulation;

static number identity_of(reduction function, bool real) {
    switch (function) {
    case REDUCE_sum: return real ? (number){.real = 0} : (number){.integer = 0};
    case REDUCE_product: return real ? (number){.real = 1} : (number){.integer = 1};
    case REDUCE_minimum: return real ? (number){.real = INFINITY} : (number){.integer = INT64_MAX};
    default: return real ? (number){.real = -INFINITY} : (number){.integer = INT64_MIN};
    }
}

static double log_add_exp(double a, double b) {
    return a == b ? a + M_LN2 : a > b ? a + log1p(exp(b - a)) : b + log1p(exp(a - b));
}

INLINE bool beats(number term, number best, bool real, bool wants_larger, bool wins_ties) {
    if (!real) return term.integer == best.integer ? wins_ties : (term.integer > best.integer) == wants_larger;
    if (isnan(term.real)) return wins_ties || !isnan(best.real);
    return term.real == best.real ? wins_ties : wants_larger ? term.real > best.real : term.real < best.real;
}

#define ACCUMULATE(member, type, expression)                                                                           \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        type total = (type)a->totals[across ? i : 0].member, term = (type)a->terms[i].member;                          \
        a->terms[i].member = a->totals[across ? i : 0].member = expression;                                            \
    }

/* The terms are at `place` in as many lines, if they go `across`, and else follow each other from there in one. */
INLINE void add_terms(const accumulate_step *s, accumulation *a, int64_t place, int64_t count, bool across) {
    const bool real = is_real(s->input.type), wants_larger = s->function == REDUCE_maximum, wins_ties = s->running;
    if (s->function == REDUCE_sum && real) ACCUMULATE(real, double, total + term)
    else if (s->function == REDUCE_sum) ACCUMULATE(integer, uint64_t, (int64_t)(total + term))
    else if (s->function == REDUCE_product && real) ACCUMULATE(real, double, (total * term))
    else if (s->function == REDUCE_product) ACCUMULATE(integer, uint64_t, (int64_t)(total * term))
    else if (s->function == REDUCE_log_sum_exp) ACCUMULATE(real, double, log_add_exp(total, term))
    else
        for (int64_t i = 0; i < count; i++) {
            int64_t line = across ? i : 0;
            if (beats(a->terms[i], a->totals[line], real, wants_larger, wins_ties))
                a->totals[line] = a->terms[i], a->places[line] = across ? place : place + i;
            a->terms[i] = a->totals[line], a->places_so_far[i] = a->places[line];
        }
}

static void store_totals(const accumulate_step *s, number *totals, const int64_t *places, int64_t offset,
                         int64_t stride, int64_t count) {
    if (s->divisor != 1 && is_real(s->input.type))
        for (int64_t i = 0; i < count; i++) totals[i].real /= (double)s->divisor;
    if (s->out.data) write_numbers(s->out, offset, stride, totals, count);
    if (s->indices) copy_run(s->indices + offset, stride, places, 1, count, sizeof *places);
}

static void accumulate_lines(const void *fields, bundle b, void *scratch) {
    (void)scratch;
    enum { MIN_ACROSS = 8 };
    const accumulate_step *s = fields;
    const lines *all = &s->lines;
    const bool across = b.count >= MIN_ACROSS && (b.in_gap < all->in_stride || all->length < MIN_ACROSS);
    const int64_t width = across ? NUMBER_RUN : 1, depth = across ? 1 : NUMBER_RUN;
    const number identity = identity_of(s->function, is_real(s->input.type));
    accumulation a;
    for (int64_t first = 0; first < b.count; first += width) {
        const int64_t in = b.in + first * b.in_gap, out = b.out + first * b.out_gap;
        const int64_t in_hand = least(b.count - first, width);
        for (int64_t line = 0; line < in_hand; line++) a.totals[line] = identity, a.places[line] = 0;
        for (int64_t place = 0; place < all->length; place += depth) {
            if (place % POLLED_ELEMENTS == POLLED_ELEMENTS - depth && pte_is_stopped()) return;
            const int64_t count = across ? in_hand : least(all->length - place, depth);
            read_numbers(a.terms, s->input, in + place * all->in_stride, across ? b.in_gap : all->in_stride, count);
            if (across) add_terms(s, &a, place, count, true);
            else add_terms(s, &a, place, count, false);
            if (s->running)
                store_totals(s, a.terms, a.places_so_far, out + place * all->out_stride,
                             across ? b.out_gap : all->out_stride, count);
        }
        if (!s->running) store_totals(s, a.totals, a.places, out, b.out_gap, in_hand);
    }
}

static pte_status run_accumulate(pte_run *run, const accumulate_step *s) {
    visit_lines(run, &s->lines, accumulate_lines, s, s->lines.in_stride == 1 ? 1 : NUMBER_RUN,
                s->function == REDUCE_log_sum_exp ? 60 : 3);
    return PTE_OK;
}

DEFINE_STEP(accumulate);
