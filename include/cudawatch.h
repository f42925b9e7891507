/* Lets C and C++ tests talk to cudawatch. Nothing of cudawatch's is linked: the functions look for its library as the
 * program runs, and do nothing if the program is not watched. docs/tests.md has examples. */
#ifndef CUDAWATCH_H
#define CUDAWATCH_H

#include <dlfcn.h>
#include <string.h>

/* NOLINTBEGIN: this is C. */

/* Not for callers. Stores the library's function at `function`, and returns whether there is one. */
static inline int cudawatch_find_(const char* name, void* function) {
  void* const default_scope = NULL; /* RTLD_DEFAULT, which strict C does not declare */
  void* const found = dlsym(default_scope, name);
  if (!found) dlerror();
  memcpy(function, &found, sizeof found);
  return found != NULL;
}

static inline int cudawatch_is_watching(void) {
  void (*pop)(void);
  return cudawatch_find_("cudawatch_v1_pop_scope", &pop);
}

/* Names what this thread does until the matching pop. Findings show it as their scope. The name is copied. */
static inline void cudawatch_push_scope(const char* name) {
  void (*push)(const char*);
  if (cudawatch_find_("cudawatch_v1_push_scope", &push)) push(name);
}

static inline void cudawatch_pop_scope(void) {
  void (*pop)(void);
  if (cudawatch_find_("cudawatch_v1_pop_scope", &pop)) pop();
}

/* Waits for the GPU, and counts the errors and warnings so far, repeats included: those of one rule, or all if `rule`
 * is NULL. Those that were expected are left out. Gives 0 if the program is not watched, and -1 if they cannot be
 * counted, as for an unknown rule. */
static inline long long cudawatch_count_findings(const char* rule) {
  long long (*count)(const char*);
  return cudawatch_find_("cudawatch_v1_count_findings", &count) ? count(rule) : 0;
}

typedef struct {
  const char* rule;
  long long excused_before;
} cudawatch_expectation;

/* Waits for the GPU, and then excuses findings of `rule`, on any thread, until cudawatch_end_expect. The string must
 * last until then. */
static inline cudawatch_expectation cudawatch_begin_expect(const char* rule) {
  long long (*begin)(const char*);
  cudawatch_expectation expectation = {rule, 0};
  if (cudawatch_find_("cudawatch_v1_begin_expect", &begin)) expectation.excused_before = begin(rule);
  return expectation;
}

/* Waits for the GPU, and returns whether such a finding came. That is true if the program is not watched. */
__attribute__((warn_unused_result)) static inline int cudawatch_end_expect(cudawatch_expectation expectation) {
  long long (*end)(const char*);
  if (!cudawatch_find_("cudawatch_v1_end_expect", &end)) return 1;
  return expectation.excused_before >= 0 && end(expectation.rule) > expectation.excused_before;
}

/* NOLINTEND */

#ifdef __cplusplus
namespace cudawatch {

/* Names what this thread does while it exists. */
class Scope {
 public:
  explicit Scope(const char* name) { cudawatch_push_scope(name); }
  ~Scope() { cudawatch_pop_scope(); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
};

/* Calls `action` while expecting `rule`, and returns whether such a finding came. */
template <class Action>
__attribute__((warn_unused_result)) bool provokes(const char* rule, Action&& action) {
  struct Ending {
    ~Ending() { came = cudawatch_end_expect(expectation) != 0; }
    cudawatch_expectation expectation;
    bool& came;
  };
  bool came = false;
  {
    const Ending even_on_an_exception{cudawatch_begin_expect(rule), came};
    action();
  }
  return came;
}

}  // namespace cudawatch
#endif

#endif
