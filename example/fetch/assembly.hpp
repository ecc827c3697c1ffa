#pragma once

#include "../support/http_fields.hpp"
#include "content_range.hpp"
#include "partial_file.hpp"
#include "validator.hpp"

#include <boost/beast/http/error.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/system/system_error.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

namespace example {

/// Puts a file together from responses. Bytes go where the server says that they belong, and are joined only to
/// bytes of the same version. Whatever another attempt could mend is thrown as `partial_message`.
class assembly {
public:
    explicit assembly(partial_file& file) : file_{&file} {}

    [[nodiscard]] std::uint64_t size() const noexcept { return file_->size(); }
    [[nodiscard]] std::optional<std::uint64_t> total() const noexcept { return total_; }

    /// How often in a row saved bytes were thrown away, without having got further than before.
    [[nodiscard]] int setbacks() const noexcept { return size() > furthest_ ? 0 : setbacks_; }

    /// Adds the fields that ask `resource` for what is missing, if there is a safe way to.
    void ask_for_rest(http::fields& request, const std::string& resource) const {
        if (!validator_ || !can_resume(resource)) return;
        request.set(http::field::range, "bytes=" + std::to_string(size()) + '-');
        request.set(http::field::if_range, validator_->value);
    }

    /// Makes the file ready for the body of a 200, 203, 206 or 416, or throws.
    void begin(const http::response_header<>& response, std::optional<std::uint64_t> length,
               const std::string& resource) {
        if (response.result() == http::status::range_not_satisfiable) start_over();
        refuse_codings(response);
        const bool is_partial = response.result() == http::status::partial_content;
        const bool continues = can_resume(resource) && !has_changed(response);
        const auto range = parse_content_range(get_singleton_field(response, http::field::content_range));

        if (!range) {
            // Some servers honour a Range without saying so.
            const bool may_be_a_tail = total_ ? length != total_ : response.count(http::field::content_range) > 0;
            if (is_partial || (continues && may_be_a_tail)) start_over();
            begin_file(response, length, resource);
        } else if (length && *length != range->end - range->first) {
            start_over();
        } else if (range->first == 0) {
            if (is_partial && !range->total) start_over(); // nothing would tell when the file is whole
            begin_file(response, range->total.value_or(range->end), resource);
        } else {
            const auto total = range->total ? range->total : total_;
            const bool fits =
                total && range->end <= *total && range->first <= size() && (!total_ || total == total_);
            if (!continues || !has_same_validator(response) || !fits) start_over();
            go_back_to(range->first);
            total_ = total;
        }
        end_ = range ? range->end : length;
    }

    void append(std::span<const char> bytes) {
        if (end_ && bytes.size() > *end_ - size()) start_over();
        file_->append(bytes);
    }

    /// Call it at the end of a response. It throws unless the file is whole.
    void check_whole() const {
        if (total_ && size() < *total_) throw boost::system::system_error{http::error::partial_message};
    }

private:
    /// A validator applies only to the resource that sent it, and a redirect can lead to another.
    [[nodiscard]] bool can_resume(const std::string& resource) const noexcept {
        return size() > 0 && validator_ && resource == resource_;
    }

    /// A server may ignore If-Range, so parts are combined only if they share the validator (RFC 9110, 15.3.7.3).
    [[nodiscard]] bool has_same_validator(const http::fields& response) const {
        return validator_ && get_singleton_field(response, validator_->name) == validator_->value;
    }

    /// Whether the response states that it is of another version or content coding.
    [[nodiscard]] bool has_changed(const http::fields& response) const {
        if (tokens_of(response, http::field::content_encoding) != tokens_of(first_, http::field::content_encoding))
            return true;
        for (const auto name : {http::field::etag, http::field::last_modified}) {
            if (!response[name].empty() && !first_[name].empty()) return response[name] != first_[name];
        }
        return false;
    }

    /// Nothing is decompressed, so a compressed body is the file only if the file's name says so. Like a browser,
    /// this ignores a Content-Encoding that names no compression.
    void refuse_codings(const http::fields& response) const {
        if (has_other_transfer_coding(response)) {
            throw std::runtime_error{"the server used a Transfer-Encoding other than chunked"};
        }
        const auto extension = file_->destination().extension();
        for (const auto& coding : tokens_of(response, http::field::content_encoding)) {
            if (coding == "gzip" || coding == "x-gzip") {
                if (extension == ".gz" || extension == ".tgz") continue;
                throw std::runtime_error{"the server used Content-Encoding gzip; to keep it so, save it as *.gz"};
            }
            if (coding == "deflate" || coding == "br" || coding == "zstd" || coding.ends_with("compress")) {
                throw std::runtime_error{"the server used Content-Encoding " + coding + ", which is not supported"};
            }
        }
    }

    void begin_file(const http::fields& response, std::optional<std::uint64_t> total, const std::string& resource) {
        go_back_to(0);
        first_ = response;
        resource_ = resource;
        validator_ = find_strong_validator(response);
        total_ = total;
    }

    void go_back_to(std::uint64_t offset) {
        if (offset == size()) return;
        setbacks_ = size() > furthest_ ? 1 : setbacks_ + 1;
        furthest_ = std::max(furthest_, size());
        file_->truncate(offset);
    }

    /// Fails this attempt, and makes the next one ask for the whole file.
    [[noreturn]] void start_over() {
        validator_.reset();
        throw boost::system::system_error{http::error::partial_message, "the server's part does not fit the file"};
    }

    partial_file* file_;
    http::fields first_;   // of the response that began the file
    std::string resource_; // that sent `first_`
    std::optional<strong_validator> validator_;
    std::optional<std::uint64_t> total_;
    std::optional<std::uint64_t> end_; // of the current response, in the file
    std::uint64_t furthest_ = 0;
    int setbacks_ = 0;
};

} // namespace example
