#pragma once

#include <map>
#include <memory>
#include <string>

#include "model/source.h"
#include "publish/alerts/alert.h"
#include "publish/publication.h"

// What is served to someone who may not see command lines and user names.
namespace gpuwhy::app {

// Evidence and advice go whole, since they quote both.
void make_anonymous(Findings& findings);
void make_anonymous(std::vector<publish::Alert>& alerts);
void make_anonymous(std::vector<diagnose::GpuStatus>& gpus);

std::unique_ptr<Source> anonymous(std::unique_ptr<Source> source);

// Numbers in place of the `user` labels, so that two users' counters stay two series.
class UserAliases {
 public:
  publish::Families applied_to(publish::Families families);

 private:
  std::map<std::string, size_t> numbers_;
};

}  // namespace gpuwhy::app
