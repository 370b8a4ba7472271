/* The C++ end of interop_test.py. Each value passes through its own C++ type. */
#include <iomanip>
#include <iostream>

#include <zjms.hpp>

namespace
{

std::string unhex(const std::string &text)
{
    std::string bytes;
    for (std::size_t at = 1; at < text.size(); at += 2)
        bytes += static_cast<char>(std::stoi(text.substr(at, 2), nullptr, 16));
    return bytes;
}

void print_hex(zjms::Bytes bytes)
{
    std::cout << 'x' << std::hex << std::setfill('0');
    for (const unsigned byte : bytes)
        std::cout << std::setw(2) << byte;
    std::cout << std::dec;
}

/* The value may borrow `text`. */
zjms::Value parse_value(int type, std::string &text)
{
    switch (type) {
    case ZJMS_BOOL:
        return text == "1";
    case ZJMS_BYTE:
        return static_cast<std::int8_t>(std::stoi(text));
    case ZJMS_SHORT:
        return static_cast<std::int16_t>(std::stoi(text));
    case ZJMS_CHAR:
        return static_cast<char16_t>(std::stoi(text));
    case ZJMS_INT:
        return std::stoi(text);
    case ZJMS_LONG:
        return std::stoll(text);
    case ZJMS_FLOAT:
        return std::strtof(text.c_str(), nullptr);
    case ZJMS_DOUBLE:
        return std::strtod(text.c_str(), nullptr);
    case ZJMS_STRING:
        return text = unhex(text);
    case ZJMS_BYTES:
        return zjms::Bytes(text = unhex(text));
    default:
        return nullptr;
    }
}

void print_line(std::string_view what, std::string_view name, const zjms::Value &value)
{
    std::cout << what << ' ';
    print_hex(zjms::Bytes(name));
    std::cout << ' ' << value.type() << ' ' << std::hexfloat;
    switch (value.type()) {
    case ZJMS_NULL:
    case ZJMS_BOOL:
        std::cout << value.as<bool>();
        break;
    case ZJMS_CHAR:
        std::cout << static_cast<int>(value.as<char16_t>());
        break;
    case ZJMS_FLOAT:
        std::cout << value.as<float>();
        break;
    case ZJMS_DOUBLE:
        std::cout << value.as<double>();
        break;
    case ZJMS_STRING:
        print_hex(zjms::Bytes(value.as<std::string>()));
        break;
    case ZJMS_BYTES:
        print_hex(value.as<zjms::Bytes>());
        break;
    default:
        std::cout << value.as<std::int64_t>();
    }
    std::cout << '\n';
}

zjms::Message new_message(const std::string &kind, const zjms::Value &body)
{
    if (kind == "text")
        return zjms::text_message(body.as<std::optional<std::string_view>>());
    if (kind == "bytes")
        return zjms::bytes_message(body.as<zjms::Bytes>());
    if (kind == "object")
        return zjms::object_message(body.as<std::optional<zjms::Bytes>>());
    if (kind == "map")
        return zjms::map_message();
    return kind == "stream" ? zjms::stream_message() : zjms::empty_message();
}

void send_all(const zjms::Producer &producer)
{
    zjms::Message message;
    int type = 0;
    for (std::string what, name, text; std::cin >> what >> name >> type >> text;) {
        const zjms::Value value = parse_value(type, text);
        if (what == "message")
            message = new_message(unhex(name), value);
        else if (what == "property")
            message.set_property(unhex(name), value);
        else if (what == "entry")
            message.set_entry(unhex(name), value);
        else if (what == "field")
            message.write(value);
        else
            producer.send(message);
    }
}

void print_fields(zjms::Message &stream)
{
    try {
        for (;;)
            print_line("field", "", stream.read());
    } catch (const zjms::Error &error) {
        if (error.code() != ZJMS_EEOF)
            throw;
    }
}

void print_message(zjms::Message message)
{
    switch (message.kind()) {
    case ZJMS_BODY_NONE:
        print_line("message", "none", nullptr);
        break;
    case ZJMS_BODY_TEXT:
        print_line("message", "text", message.has_body() ? zjms::Value(message.text()) : nullptr);
        break;
    case ZJMS_BODY_BYTES:
        print_line("message", "bytes", message.bytes());
        break;
    case ZJMS_BODY_OBJECT:
        print_line("message", "object", message.object());
        break;
    case ZJMS_BODY_MAP:
        print_line("message", "map", nullptr);
        break;
    case ZJMS_BODY_STREAM:
        print_line("message", "stream", nullptr);
        print_fields(message);
    }
    for (const auto &[name, value] : message.properties())
        print_line("property", name, value);
    for (const auto &[name, value] : message.entries())
        print_line("entry", name, value);
    print_line("end", "", nullptr);
}

} // namespace

int main(int argc, char **argv)
try {
    const zjms::Context jms;
    if (argc > 2) {
        const zjms::Consumer consumer = jms.consumer(argv[1]);
        for (int left = std::stoi(argv[2]); left > 0; left--)
            print_message(consumer.receive());
    } else {
        send_all(jms.producer(argv[1]));
    }
    jms.close();
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
}
