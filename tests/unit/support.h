#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "base/text.h"
#include "diagnose/engine.h"
#include "sources/demo/simulation.h"
#include "view/wording/wording.h"

namespace gpuwhy {

inline std::vector<Sample> drain(Source& source) {
  std::vector<Sample> samples;
  while (auto sample = source.next().value()) samples.push_back(std::move(*sample));
  return samples;
}

inline diagnose::Diagnosis diagnosis_of(Source& source, const diagnose::Assumptions& assumptions = {}) {
  diagnose::Engine engine(source.info().time_base, assumptions);
  while (const auto sample = source.next().value()) engine.add(*sample);
  return engine.finish();
}

inline diagnose::Diagnosis diagnosis_of(const sources::Simulation& simulation,
                                        const diagnose::Assumptions& assumptions = {}) {
  return diagnosis_of(*sources::simulate("test", simulation), assumptions);
}

// "input-starved/loader-cpu power-capped(info) hang?", in rank order; the question mark is for a suspected one.
inline std::string verdict(const diagnose::Diagnosis& diagnosis) {
  std::vector<std::string> words;
  words.reserve(diagnosis.findings.size());
  for (const Finding& finding : diagnosis.findings) {
    const char* mark = finding.suspected ? "?" : finding.severity == Severity::Info ? "(info)" : "";
    words.push_back(full_name(finding.id, finding.cause) + mark);
  }
  return join(words, " ");
}

inline testing::AssertionResult mentions(const std::vector<std::string>& lines, std::string_view part) {
  const std::string text = join(lines, "\n");
  return contains(text, part) ? testing::AssertionSuccess()
                              : testing::AssertionFailure() << "no '" << part << "' in:\n"
                                                            << text;
}

}  // namespace gpuwhy
