/* Sizes from the command line, and text on its way into JSON and HTML. */
#include "support/text.h"
#include "base/parse.h"
#include "support/test.h"

TEST(reads_sizes) {
  static const struct {
    const char *text;
    uint64_t bytes;
  } good[] = {{"512", 512},           {"512B", 512},    {"4k", 4 * KIB},
              {" 64 MiB ", 64 * MIB}, {"2gb", 2 * GIB}, {"1.5G", 3 * GIB / 2}};
  uint64_t bytes = 0;
  for (size_t i = 0; i < COUNT_OF(good); i++) {
    assert_true(olm_parse_size(good[i].text, &bytes));
    assert_int_equal(bytes, good[i].bytes);
  }
  static const char *const bad[] = {"",    "G",     "-1",   "1,5G",      "1e3", "0x10", "1Gi",
                                    "1 2", "1GiBs", "1G x", "20000000T", "nan", "0.5"};
  for (size_t i = 0; i < COUNT_OF(bad); i++)
    assert_that(!olm_parse_size(bad[i], &bytes), "'%s' was accepted", bad[i]);
}

TEST(writes_sizes_and_counts) {
  assert_string_equal(olm_size_text(1023).text, "1023 B");
  assert_string_equal(olm_size_text(3 * GIB / 2).text, "1.5 GiB");
  assert_string_equal(olm_size_text(UINT64_MAX).text, "16 EiB");
  assert_string_equal(olm_count_text(999.4).text, "999");
  assert_string_equal(olm_count_text(1234567).text, "1,234,567");
}

static const char *written(void (*write)(FILE *, const char *), const char *text) {
  char *buffer = test_buffer(256);
  FILE *out = fmemopen(buffer, 255, "w");
  write(out, text);
  fclose(out);
  return buffer;
}

TEST(escapes_text) {
  assert_string_equal(written(olm_text_write_html, "<b a='\"'>&é"),
                      "&#60;b a=&#39;&#34;&#39;&#62;&#38;é");
  assert_string_equal(written(olm_text_write_json, "\"\\\n€"), "\"\\u0022\\u005c\\u000a€\"");
  /* A lone byte, an overlong '<', a surrogate and a sequence that is cut short. */
  assert_string_equal(written(olm_text_write_html, "\xe9 \xc0\xbc \xed\xa0\x80 \xe2\x82"),
                      "\ufffd \ufffd\ufffd \ufffd\ufffd\ufffd \ufffd\ufffd");
}
