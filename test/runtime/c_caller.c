/* Uses the API from C99, on the bundle of fixture.h. */

#include <detc.h>
#include <string.h>

#define EXPECT(condition) \
  if (!(condition)) return __LINE__

static int check_misuse(const char* path, const detc_bundle* bundle) {
  detc_bundle* no_bundle = NULL;
  detc_context* context = NULL;
  detc_context_options options = {0};
  EXPECT(detc_bundle_load(NULL, NULL, &no_bundle) == DETC_BAD_INPUT && no_bundle == NULL);
  EXPECT(strstr(detc_error_message(NULL), "`path` is NULL"));
  EXPECT(detc_bundle_load(path, NULL, NULL) == DETC_BAD_INPUT);
  EXPECT(detc_context_run(NULL) == DETC_BAD_INPUT);
  EXPECT(detc_context_create(NULL, NULL, &context) == DETC_BAD_INPUT);
  EXPECT(detc_context_create(bundle, &options, &context) == DETC_BAD_INPUT);
  EXPECT(strstr(detc_error_message(NULL), "`size` is 0"));
  options.size = sizeof options;
  options.device = (detc_device)9;
  EXPECT(detc_context_create(bundle, &options, &context) == DETC_BAD_INPUT && context == NULL);
  EXPECT(detc_bundle_input(bundle, 0, 3) == NULL && detc_bundle_variant(NULL, 0) == NULL);
  detc_bundle_free(NULL);
  detc_context_free(NULL);
  return 0;
}

static int check_other_versions(const detc_bundle* bundle) {
  struct {
    detc_context_options known;
    size_t added_later;
  } options = {{sizeof options}, 1};
  detc_context* context = NULL;
  EXPECT(detc_context_create(bundle, &options.known, &context) == DETC_BAD_INPUT);
  options.added_later = 0;
  EXPECT(detc_context_create(bundle, &options.known, &context) == DETC_OK);
  detc_context_free(context);
  options.known.size = offsetof(detc_context_options, variant);
  options.known.variant = 99;
  EXPECT(detc_context_create(bundle, &options.known, &context) == DETC_OK);
  detc_context_free(context);
  return 0;
}

static int check_run(detc_context* context) {
  const detc_memory host = DETC_MEMORY_HOST;
  float x[64] = {2};
  float state[64] = {5};
  float y[64];
  EXPECT(detc_context_bind_input(context, "x", (detc_dtype)13, x, sizeof x, host) != DETC_OK);
  EXPECT(strstr(detc_error_message(context), "13 is not a detc_dtype"));
  EXPECT(detc_context_bind_input(context, "x", DETC_F32, x, sizeof x, host) == DETC_OK);
  EXPECT(detc_context_bind_input(context, "state", DETC_F32, state, sizeof x, host) == DETC_OK);
  EXPECT(detc_context_bind_output(context, "next", DETC_F32, state, sizeof x, host) == DETC_OK);
  EXPECT(detc_context_bind_output(context, "y", DETC_F32, y, sizeof y, host) == DETC_OK);
  EXPECT(detc_context_run(context) == DETC_OK);
  EXPECT(y[0] == 63 && y[63] == 6 && state[0] == 7);
  return 0;
}

/* Returns 0, or the line of the first check that fails. */
int call_from_c(const char* path) {
  const detc_dim dim = {"n", 10};
  detc_context_options options = {sizeof options};
  detc_bundle* bundle = NULL;
  detc_context* context = NULL;
  EXPECT(detc_bundle_load(path, NULL, &bundle) == DETC_OK);
  EXPECT(detc_bundle_find_variant(bundle, &dim, 1, &options.variant) == DETC_OK);
  EXPECT(detc_bundle_output(bundle, options.variant, 0)->shape[0] == 64);
  EXPECT(detc_context_create(bundle, &options, &context) == DETC_OK);
  int line = check_misuse(path, bundle);
  if (line == 0) line = check_other_versions(bundle);
  detc_bundle_free(bundle); /* The context keeps it loaded. */
  if (line == 0) line = check_run(context);
  detc_context_free(context);
  return line;
}
