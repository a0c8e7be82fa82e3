#include "publish/label_set.h"

#include <gtest/gtest.h>

#include "publish/publication.h"

namespace gpuwhy::publish {
namespace {

std::string text_of(const LabelSet& labels) {
  std::string text;
  labels.append_text(text);
  return text;
}

TEST(LabelSet, OneMoreLabelComesLastAndLeavesTheOriginalAlone) {
  const LabelSet gpu = Labels{{"gpu", "0"}, {"host", R"(a"b\c)"}};
  const LabelSet idle = gpu.plus("state", "idle");
  EXPECT_EQ(text_of(idle), R"({gpu="0",host="a\"b\\c",state="idle"})");
  EXPECT_EQ(idle.all(), (Labels{{"gpu", "0"}, {"host", R"(a"b\c)"}, {"state", "idle"}}));
  EXPECT_TRUE(idle.has("gpu") && idle.has("state"));
  EXPECT_FALSE(gpu.has("state"));
  EXPECT_EQ(text_of(LabelSet().plus("state", "idle")), R"({state="idle"})");
  EXPECT_EQ(text_of({}), "");
}

TEST(LazyFamilies, AreBuiltOnceAndOnlyWhenAskedFor) {
  int builds = 0;
  const Publication publication{.host = "node", .lazy_families = LazyFamilies([&](const Publication& of) {
                                                  ++builds;
                                                  return Families{{.name = of.host}};
                                                })};
  EXPECT_EQ(builds, 0);
  EXPECT_EQ(publication.families().at(0).name, "node");
  EXPECT_EQ(Publication(publication).families().size(), 1);
  EXPECT_EQ(builds, 1);
}

}  // namespace
}  // namespace gpuwhy::publish
