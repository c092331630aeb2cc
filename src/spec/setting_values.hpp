#pragma once

#include "fabscope/spec/spec.hpp"
#include "toml_settings.hpp"

// A setting's value. Each throws InputError with the line, and what the value must be.
namespace fabscope {

const std::string& text_of(const TomlSetting& setting);
double number_of(const TomlSetting& setting, double least, double most);
std::uint64_t whole_number_of(const TomlSetting& setting, std::uint64_t least, std::uint64_t most);
bool truth_of(const TomlSetting& setting);
double fraction_of(const TomlSetting& setting);
double oversubscription_of(const TomlSetting& setting);
Routing routing_of(const TomlSetting& setting);
// Expanded, without repeats.
std::vector<std::string> hosts_of(const TomlSetting& setting);
std::vector<std::string> versions_of(const TomlSetting& setting);

}  // namespace fabscope
