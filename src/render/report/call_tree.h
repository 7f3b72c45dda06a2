/* The stacks of a profile and of its baseline, merged into one tree so that they can be compared
 * node by node. A zeroed one is empty. It borrows the profiles' strings. */
#pragma once

#include "profile/profile.h"

struct call_node {
    uint32_t parent; /* comes before it; node 0 is the root, and has no function */
    uint32_t function;
};

struct call_tree {
    ARRAY(struct call_node) nodes;
    ARRAY(struct profile_function) functions;
    ARRAY(const struct profile_object *) objects;

    struct map children;
    struct intern object_names, function_names;
    struct map by_name_and_object; /* to the function plus one */
};

typedef ARRAY(uint32_t) number_list;

/* Fills `leaves` with the node at which each of the profile's stacks ends, and `functions` as
 * below. A later profile's function joins an earlier one's of the same name: in an object of the
 * same name if there is one, and else one that has no partner, since the program may have been
 * renamed. Returns 0 or -ENOMEM. */
int call_tree_add(struct call_tree *tree, const struct profile *profile, number_list *functions,
                  number_list *leaves);
/* Only joins the functions, and fills `functions` with the tree's number for each of them. */
int call_tree_join_functions(struct call_tree *tree, const struct profile *profile,
                             number_list *functions);
/* Renumbers the nodes, and both lists of them, so that all of a node's descendants come straight
 * after it. Nothing can be added afterwards. Returns 0 or -ENOMEM. */
int call_tree_order(struct call_tree *tree, number_list *leaves, number_list *other_leaves);
void call_tree_free(struct call_tree *tree);
