/* tallyho._native: the library's calls for Python. tallyho/_native.pyi has their types. */
#define Py_LIMITED_API 0x030a0000
#include <Python.h>

#include "base/array.h"
#include "base/scope.h"
#include "count/region/overhead.h"
#include "count/region/store.h"

#include <tallyho.h>

static PyObject *error_type;

static PyObject *raise_error(int code, const tly_error *error)
{
    const char *message = error ? error->message : strerror(-code);
    const char *hint = error ? error->hint : "";
    PyObject *arguments = Py_BuildValue(
        "iN", -code, PyUnicode_FromFormat("%s%s%s", message, *hint ? "; " : "", hint));
    if (arguments)
        PyErr_SetObject(error_type, arguments);
    Py_XDECREF(arguments);
    return NULL;
}

/* The library may cut a text in the middle of a character. */
static PyObject *text_or_none(const char *text)
{
    return text ? PyUnicode_DecodeUTF8(text, strlen(text), "replace") : Py_NewRef(Py_None);
}

/* In the order of tallyho.Count's fields. */
static PyObject *count_fields(const tly_count *count)
{
    bool has_value = count->status == TLY_COUNTED || count->status == TLY_ESTIMATED;
    return Py_BuildValue("NNssNdKNdKK", text_or_none(count->event),
                         has_value ? PyLong_FromUnsignedLongLong(count->value) : Py_NewRef(Py_None),
                         tly_status_name(count->status), tly_source_name(count->source),
                         text_or_none(count->reason), count->coverage, count->raw,
                         text_or_none(count->unit), count->scale, count->low, count->high);
}

/* Takes over the item. After a failure, the list is NULL. */
static void append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static void free_object(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

struct session {
    PyObject object;
    tly_session *session; /* NULL once closed */
};

static PyObject *session_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    const char *events;
    tly_options options = {.size = sizeof options};
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "sii",
                                     (char *[]){"events", "pid", "tid", NULL}, &events,
                                     &options.pid, &options.tid))
        return NULL;
    tly_session *session = tly_open(events, &options);
    const tly_error *error = tly_session_error(session);
    PyObject *self = error ? raise_error(error->code, error) : PyType_GenericAlloc(type, 0);
    if (self)
        ((struct session *)self)->session = session;
    else
        tly_close(session);
    return self;
}

static tly_session *session_of(PyObject *self)
{
    tly_session *session = ((struct session *)self)->session;
    if (!session)
        PyErr_SetString(PyExc_ValueError, "the session is closed");
    return session;
}

static PyObject *session_call(PyObject *self, int (*function)(tly_session *))
{
    tly_session *session = session_of(self);
    if (!session)
        return NULL;
    int code = function(session);
    return code < 0 ? raise_error(code, tly_session_error(session)) : Py_NewRef(Py_None);
}

static PyObject *session_start(PyObject *self, PyObject *Py_UNUSED(none))
{
    return session_call(self, tly_start);
}

static PyObject *session_stop(PyObject *self, PyObject *Py_UNUSED(none))
{
    return session_call(self, tly_stop);
}

static PyObject *session_read(PyObject *self, PyObject *Py_UNUSED(none))
{
    tly_session *session = session_of(self);
    if (!session)
        return NULL;
    size_t count = tly_event_count(session);
    AUTO_FREE tly_count *counts = calloc(count + 1, sizeof *counts);
    if (!counts)
        return PyErr_NoMemory();
    int code = tly_read(session, counts, count);
    if (code < 0)
        return raise_error(code, tly_session_error(session));
    /* The strings belong to the session, which a finaliser could otherwise close meanwhile. */
    bool was_collecting = PyGC_Disable();
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++)
        append(&list, count_fields(&counts[i]));
    if (was_collecting)
        PyGC_Enable();
    return list;
}

static PyObject *session_close(PyObject *self, PyObject *Py_UNUSED(none))
{
    tly_close(EXCHANGE(((struct session *)self)->session, NULL));
    Py_RETURN_NONE;
}

static void session_free(PyObject *self)
{
    tly_close(((struct session *)self)->session);
    free_object(self);
}

static PyMethodDef session_methods[] = {
    {"start", session_start, METH_NOARGS, "Starts or resumes counting. Counts are never reset."},
    {"stop", session_stop, METH_NOARGS, "Pauses counting."},
    {"_read", session_read, METH_NOARGS},
    {"close", session_close, METH_NOARGS, "Frees the counters, as deleting the session does."},
    {0},
};

static PyType_Spec session_spec = {"tallyho._native.Session", sizeof(struct session), 0,
                                   Py_TPFLAGS_BASETYPE,
                                   (PyType_Slot[]){{Py_tp_new, session_new},
                                                   {Py_tp_dealloc, session_free},
                                                   {Py_tp_methods, session_methods},
                                                   {0}}};

struct marker {
    PyObject object;
    PyObject *text; /* which owns `name` */
    const char *name;
    struct region_overhead *overhead;
};

/* Of a `with` block, and then of a decorated function, by its number of keyword arguments. */
static struct region_overhead overheads[8];
static bool has_calibrated;

static struct region_overhead *overhead_of(size_t form)
{
    return &overheads[MIN(form, LENGTH_OF(overheads) - 1)];
}

static PyObject *marker_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *text;
    unsigned char form = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "U|$b:region",
                                     (char *[]){"name", "_form", NULL}, &text, &form))
        return NULL;
    Py_ssize_t length;
    const char *name = PyUnicode_AsUTF8AndSize(text, &length);
    if (!name)
        return NULL;
    if (!length || length > REGION_NAME_LIMIT || memchr(name, '\0', length))
        return PyErr_Format(PyExc_ValueError, "a region's name has 1 to %d bytes, and no NUL",
                            REGION_NAME_LIMIT);
    struct marker *marker = (struct marker *)PyType_GenericAlloc(type, 0);
    if (marker)
        *marker = (struct marker){marker->object, Py_NewRef(text), name, overhead_of(form)};
    return (PyObject *)marker;
}

static void marker_free(PyObject *self)
{
    Py_DECREF(((struct marker *)self)->text);
    free_object(self);
}

static PyObject *marker_name(PyObject *self, void *Py_UNUSED(none))
{
    return Py_NewRef(((struct marker *)self)->text);
}

static void run_trial(void *function)
{
    Py_XDECREF(PyObject_CallNoArgs(function));
}

static PyObject *measure_overhead(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *name;
    unsigned char form;
    PyObject *function;
    if (!PyArg_ParseTuple(arguments, "sbO", &name, &form, &function))
        return NULL;
    if (regions_are_collected())
        region_overhead_measure(overhead_of(form), name, run_trial, function);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *marker_enter(PyObject *self, PyObject *Py_UNUSED(none))
{
    /* No region is open before the first, so none counts the calibration. */
    if (!has_calibrated && regions_are_collected()) {
        has_calibrated = true;
        PyObject *result = PyObject_CallMethod(self, "_calibrate", NULL);
        if (!result)
            return NULL;
        Py_DECREF(result);
    }
    tly_region_begin(((struct marker *)self)->name);
    Py_RETURN_NONE;
}

static PyObject *marker_exit(PyObject *self, PyObject *const *Py_UNUSED(exception),
                             Py_ssize_t Py_UNUSED(count))
{
    const struct marker *marker = (struct marker *)self;
    region_end_without(marker->name, marker->overhead);
    Py_RETURN_NONE;
}

static PyMethodDef marker_methods[] = {
    {"__enter__", marker_enter, METH_NOARGS},
    {"__exit__", (PyCFunction)(void (*)(void))marker_exit, METH_FASTCALL},
    {0},
};

static PyType_Spec marker_spec = {
    "tallyho._native.Marker", sizeof(struct marker), 0, Py_TPFLAGS_BASETYPE,
    (PyType_Slot[]){{Py_tp_new, marker_new},
                    {Py_tp_dealloc, marker_free},
                    {Py_tp_methods, marker_methods},
                    {Py_tp_getset, (PyGetSetDef[]){{"name", marker_name}, {0}}},
                    {0}}};

static PyObject *collect_regions(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *events;
    if (!PyArg_ParseTuple(arguments, "s", &events))
        return NULL;
    tly_error error;
    int code = tly_regions_collect(events, &error);
    return code < 0 ? raise_error(code, &error) : Py_NewRef(Py_None);
}

static void append_region(const tly_region *region, const tly_count *count, void *context)
{
    PyObject **list = context;
    if (*list)
        append(list,
               Py_BuildValue("NNiKddd", count_fields(count), text_or_none(region->name),
                             region->tid, region->calls, region->min, region->max, region->stddev));
}

static PyObject *read_regions(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    PyObject *list = PyList_New(0);
    int code = tly_regions_read(append_region, &list);
    if (code >= 0 || !list)
        return list;
    Py_DECREF(list);
    static const tly_error too_early = {-EINVAL, "collect_regions has not been called"};
    return raise_error(code, code == -EINVAL ? &too_early : NULL);
}

static PyMethodDef functions[] = {
    {"collect_regions", collect_regions, METH_VARARGS},
    {"read_regions", read_regions, METH_NOARGS},
    {"measure_overhead", measure_overhead, METH_VARARGS},
    {0},
};

static bool add_type(PyObject *module, PyObject *type)
{
    bool is_added = type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
    Py_XDECREF(type);
    return is_added;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tallyho._native", NULL, -1, functions};
    error_type = PyErr_NewException("tallyho.Error", PyExc_OSError, NULL);
    PyObject *module = error_type ? PyModule_Create(&definition) : NULL;
    if (module && !(add_type(module, Py_NewRef(error_type)) &&
                    add_type(module, PyType_FromSpec(&session_spec)) &&
                    add_type(module, PyType_FromSpec(&marker_spec))))
        Py_CLEAR(module);
    return module;
}
