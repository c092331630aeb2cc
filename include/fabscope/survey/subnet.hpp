#pragma once

#include <string>
#include <vector>

#include "fabscope/fabric/survey.hpp"

// Reads InfiniBand subnets in band. It sends nothing but Get.
namespace fabscope {

struct SurveyOptions {
  std::string devices;      // "mlx5_0,mlx5_1:2"; empty for every InfiniBand port whose link is up
  std::string m_keys_path;  // one key, or OpenSM's guid2mkey; empty for none
  double deadline_seconds = 300;
};

// One survey of all the subnets that this host's ports are on. Throws InputError, with what to do about it,
// if it cannot survey at all.
Survey survey_subnets(const SurveyOptions& options);

// Sends nothing. The ports that a survey would start from; throws as survey_subnets does.
std::vector<std::string> check_survey_access(const SurveyOptions& options);

}  // namespace fabscope
