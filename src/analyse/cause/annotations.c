#include "analyse/cause/annotations.h"

#include "analyse/cause/doing.h"
#include "analyse/cause/thresholds.h"

struct annotations {
    RS_VEC(struct rs_annotation) list;
    struct rs_map places;
};

static void add_side(struct annotations *all, const rs_views *views, bool are_peers)
{
    double total_ns = rs_views_ns(views);
    RS_VEC_FOR (view, views) {
        RS_VEC_FOR (activity, &view->rank->activities) {
            bool is_named = activity->kind == RS_ACTIVITY_ANNOTATION || activity->kind == RS_ACTIVITY_PHASE;
            if (!is_named || activity->name == NULL) {
                continue;
            }
            struct rs_key key = {.low = (uintptr_t)activity->name};
            size_t place = (size_t)*rs_map_put(&all->places, key, (int64_t)all->list.count);
            struct rs_annotation *annotation = place < all->list.count
                                                   ? &all->list.items[place]
                                                   : RS_VEC_PUSH(&all->list, (struct rs_annotation){activity->name});
            *(are_peers ? &annotation->peers : &annotation->own) +=
                rs_view_overlap(view, activity->start_ns, activity->end_ns) / total_ns;
        }
    }
}

static bool has_known_purpose(const struct rs_annotation *annotation)
{
    enum rs_doing doing = rs_doing_named(annotation->name);
    return doing != RS_DOING_USER_CODE && doing != RS_DOING_NATIVE;
}

/* Annotations nest, so several contain the lost time. The best is the one on which the peers spend least. */
static bool is_more_specific(const struct rs_annotation *a, const struct rs_annotation *b)
{
    if (has_known_purpose(a) != has_known_purpose(b)) {
        return has_known_purpose(a);
    }
    return a->peers != b->peers ? a->peers / a->own < b->peers / b->own : a->own > b->own;
}

struct rs_annotation rs_annotation_in_excess(const struct rs_comparison *comparison)
{
    struct annotations all = {0};
    add_side(&all, &comparison->subjects, false);
    add_side(&all, &comparison->peers, true);
    struct rs_annotation best = {0};
    RS_VEC_FOR (annotation, &all.list) {
        bool explains = annotation->own - annotation->peers > RS_EXPLAINED_SHARE * comparison->lost_share &&
                        annotation->own > RS_MEASURED_RATIO * annotation->peers;
        if (explains && (best.name == NULL || is_more_specific(annotation, &best))) {
            best = *annotation;
        }
    }
    RS_VEC_FREE(&all.list);
    rs_map_free(&all.places);
    return best;
}
