#include "mad.hpp"

#include <algorithm>
#include <stdexcept>

namespace fabscope::survey {
namespace {

namespace header {
constexpr Field base_version{0, 8};
constexpr Field service{8, 8};
constexpr Field class_version{16, 8};
constexpr Field method{24, 8};
constexpr Field status{33, 15};  // after the direction bit
constexpr Field hop_count{56, 8};
constexpr Field transaction{96, 32};  // the upper half is the kernel's
constexpr Field attribute{128, 16};
constexpr Field modifier{160, 32};
constexpr Field m_key{192, 64};
constexpr Field directed_source{256, 16};
constexpr Field directed_destination{272, 16};
constexpr Field port_select{520, 8};  // in the payload of every attribute of counters
constexpr std::size_t payload_byte = 64;
constexpr std::size_t first_hop_byte = 129;
}  // namespace header

constexpr std::uint8_t method_get = 0x01;
constexpr std::uint8_t method_get_response = 0x81;
constexpr std::uint64_t status_busy = 0x01;

// Whole bytes only.
void write_field(Mad& mad, Field field, std::uint64_t value) {
  for (std::uint32_t byte = (field.offset + field.bits) / 8; byte-- > field.offset / 8; value >>= 8)
    mad.at(byte) = static_cast<std::uint8_t>(value);
}

}  // namespace

std::uint64_t read_field(std::span<const std::uint8_t> bytes, Field field) {
  std::uint64_t value = 0;
  const std::uint32_t end = field.offset + field.bits;
  for (std::uint32_t byte = field.offset / 8; byte * 8 < end; ++byte) value = value << 8 | bytes[byte];
  value >>= (8 - end % 8) % 8;
  return field.bits == 64 ? value : value & ((1ULL << field.bits) - 1);
}

Get::Get(const Question& question, std::uint32_t transaction) : lid_(question.lid) {
  write_field(mad_, header::base_version, 1);
  write_field(mad_, header::service, static_cast<std::uint8_t>(question.attribute.service));
  write_field(mad_, header::class_version, 1);
  write_field(mad_, header::method, method_get);
  write_field(mad_, header::transaction, transaction);
  write_field(mad_, header::attribute, question.attribute.id);
  if (question.attribute.service == Service::performance) {
    write_field(mad_, header::port_select, question.index);
    return;
  }
  if (question.route.size() > max_directed_hops) throw std::logic_error("a directed route is too long");
  lid_ = permissive_lid;
  write_field(mad_, header::hop_count, question.route.size());
  write_field(mad_, header::modifier, question.index);
  write_field(mad_, header::m_key, question.m_key);
  write_field(mad_, header::directed_source, permissive_lid);
  write_field(mad_, header::directed_destination, permissive_lid);
  std::ranges::copy(question.route, mad_.begin() + header::first_hop_byte);
}

std::uint32_t transaction_of(const Mad& mad) { return read_field(mad, header::transaction); }

Reply classify_reply(const Mad& mad, const Question& question) {
  const Service service = question.attribute.service;
  if (read_field(mad, header::method) != method_get_response ||
      read_field(mad, header::service) != static_cast<std::uint8_t>(service) ||
      read_field(mad, header::attribute) != question.attribute.id) {
    return Reply::unrelated;
  }
  const std::uint64_t status = read_field(mad, header::status);
  if (status != 0) return (status & status_busy) != 0 ? Reply::busy : Reply::refusal;
  // ClassPortInfo is of no port, and has its version where the others have one.
  if (service == Service::performance && question.index == 0) return Reply::answer;
  const Field index = service == Service::subnet ? header::modifier : header::port_select;
  return read_field(mad, index) == question.index ? Reply::answer : Reply::unrelated;
}

Payload payload_of(const Mad& mad) { return std::span(mad).subspan<header::payload_byte>(); }

}  // namespace fabscope::survey
