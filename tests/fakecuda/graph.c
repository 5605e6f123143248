/* A graph is its captured work in the order of the calls, which honours every dependency. An
 * executable graph is a copy of it. */
#include <stdlib.h>
#include <string.h>

#include "stream.h"

struct node {
    struct work work;
    struct node *next;
};

struct CUgraph_st {
    struct handle handle;
    struct node *first, *last;
};

static struct handles graphs = {.object_size = sizeof(struct CUgraph_st),
                                .stale_message = "a destroyed graph is used"};

void graph_append(CUgraph graph, const struct work *work)
{
    struct node *node = must_allocate(sizeof(*node) + work->size);
    node->work = *work;
    if (work->size)
        node->work.data = memcpy(node + 1, work->data, work->size);
    *(graph->last ? &graph->last->next : &graph->first) = node;
    graph->last = node;
}

CUresult graph_create(CUgraph *graph)
{
    *graph = handle_create(&graphs);
    return CUDA_SUCCESS;
}

CUresult graph_destroy(CUgraph graph)
{
    if (handle_check(&graphs, graph))
        return ERROR_INVALID_VALUE;
    while (graph->first) {
        struct node *node = graph->first;
        graph->first = node->next;
        free(node);
    }
    handle_destroy(graph);
    return CUDA_SUCCESS;
}

CUresult graph_instantiate(CUgraphExec *executable, CUgraph graph)
{
    if (handle_check(&graphs, graph))
        return ERROR_INVALID_VALUE;
    CUgraph copy = handle_create(&graphs);
    for (const struct node *node = graph->first; node; node = node->next)
        graph_append(copy, &node->work);
    *executable = (CUgraphExec)copy;
    return CUDA_SUCCESS;
}

CUresult graph_launch(CUgraphExec executable, CUstream stream)
{
    CUgraph graph = (CUgraph)executable;
    if (handle_check(&graphs, graph))
        return ERROR_INVALID_VALUE;
    CUresult result = stream_resolve_for_work(&stream);
    if (result)
        return result;
    for (const struct node *node = graph->first; node; node = node->next)
        stream_enqueue(stream, &node->work, NULL);
    schedule_wait_for_room(stream->context);
    return CUDA_SUCCESS;
}
