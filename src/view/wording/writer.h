#pragma once

#include <string>

#include "base/sprint.h"
#include "model/finding.h"

namespace gpuwhy::view {

// What the wording of one finding reads from and writes to.
class Writer {
 public:
  explicit Writer(const Finding& of) : finding(of), facts(of.facts) {}

  // For a fact that this finding always has.
  double operator[](Fact fact) const { return facts.number(fact).value_or(0); }

  // The GPU whose facts these are. It is blank if the finding names none.
  const Entity& gpu() const;

  std::string when(double seconds) const;

  template <typename... Args>
  void summary(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
    words.summary = sprint(pattern, arguments...);
  }
  template <typename... Args>
  void evidence(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
    words.evidence.push_back(sprint(pattern, arguments...));
  }
  template <typename... Args>
  void advice(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
    words.advice.push_back(sprint(pattern, arguments...));
  }

  // `advice` names a longer --for, which means nothing to someone who is still watching, or whose job has ended.
  void advise_longer_watch(const char* advice);

  const Finding& finding;
  const Facts& facts;
  Wording words;
};

// Each finding has one, in its family's file. A missing one fails the link.
template <FindingId>
void word(Writer& out);

#define FINDING(id, ...) \
  template <>            \
  void word<FindingId::id>(Writer & out);
#define CAUSE(...)
#include "model/findings.def"

}  // namespace gpuwhy::view
