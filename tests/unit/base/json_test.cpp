#include <gtest/gtest.h>

#include <cmath>

#include "base/json_reader.h"
#include "base/json_writer.h"

namespace gpuwhy {
namespace {

TEST(JsonWriter, KeepsTheOrderOfMembersAndLeavesOutWhatIsUnknown) {
  Json json = Json::object({{"z", true}, {"gone", Json::rounded(std::nullopt)}, {"a", nullptr}, {"m", size_t{1}}});
  json.set({{"z", false}, {"list", std::vector<std::string>{"x"}}, {"none", Json::text_or_null("")}});
  EXPECT_EQ(json.compact(), R"({"z":false,"a":null,"m":1,"list":["x"],"none":null})");
  EXPECT_EQ(Json::object({{"a", Json::array()}, {"b", Json::object()}}).indented(),
            "{\n  \"a\": [],\n  \"b\": {}\n}\n");
}

TEST(JsonWriter, WritesWholeNumbersAsIntegersAndNeverNaN) {
  const auto rounded = [](double number) { return Json::rounded(number); };
  EXPECT_EQ(Json::array(std::vector<double>{0.1 + 0.2, 2.0000001, -0.0, 85e9, NAN, INFINITY}, rounded).line(),
            "[0.3,2,0,85000000000,null,null]\n");
}

TEST(JsonWriter, MakesKeysAndTextPrintable) {
  EXPECT_EQ(Json::object({{"k\xFF", "\"a\"\x1b\n\xC3"}}).compact(), R"({"k�":"\"a\"� �"})");
  EXPECT_EQ(Json::multiline("a\nb\xFF").compact(), R"("a\nb�")");
}

TEST(JsonReader, WhatIsMissingOrOfAnotherTypeReadsAsNothing) {
  const JsonItem json =
      parse_json(R"({"n": 6.10, "s": "42", "b": true, "list": ["a", 1, "b"], "o": {"x": 1}})").value();
  EXPECT_EQ(json["n"].text, "6.10");
  EXPECT_EQ(json["n"].as_number(), 6.1);
  EXPECT_EQ(json["n"].as_string(), "");
  EXPECT_EQ(json["s"].number(2), 84);
  EXPECT_EQ(json["s"].as_number(), std::nullopt);
  EXPECT_EQ(json["b"].as_bool(), true);
  EXPECT_EQ(json["list"].as_strings(), (std::vector<std::string>{"a", "b"}));
  EXPECT_TRUE(json["o"].as_array().empty());
  EXPECT_TRUE(json["absent"]["deeper"].is_null());
}

TEST(JsonReader, SaysWhereADocumentIsBroken) {
  EXPECT_TRUE(parse_json("{\n\"a\": }").error().message.starts_with("parse error at line 2, column 6"));
  EXPECT_FALSE(parse_json("{} x"));
  EXPECT_FALSE(parse_json("{} // why"));
  EXPECT_TRUE(parse_json("{} // why", JsonComments::Allowed));
}

TEST(JsonReader, BoundsDepthAndSize) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(parse_json(nested(128)));
  EXPECT_EQ(parse_json(nested(129)).error().message, "it is nested more than 128 deep");
  std::string zeros = "[0";
  for (int i = 0; i < 500'000; ++i) zeros += ",0";
  EXPECT_EQ(parse_json(zeros + "]").error().message, "it has more than 500000 values");
}

}  // namespace
}  // namespace gpuwhy
