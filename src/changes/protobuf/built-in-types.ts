const wrapper = (name: string, type: string): [string, string] => [`google.protobuf.${name}Value`, `${type} value = 1;`]
const options = (name: string): [string, string] => [`google.protobuf.${name}Options`, '']

/** Messages that a schema may import without a reference, since Confluent's registry has them built in. */
export const BUILT_IN_MESSAGES: [name: string, fields: string][] = [
  ...['Double', 'Float', 'Int64', 'UInt64', 'Int32', 'UInt32', 'Bool', 'String', 'Bytes'].map((name) =>
    wrapper(name, name.toLowerCase()),
  ),
  // A schema's own options extend these.
  ...['File', 'Message', 'Field', 'Oneof', 'Enum', 'EnumValue', 'Service', 'Method'].map(options),
  ...Object.entries({
    'google.protobuf.Timestamp': 'int64 seconds = 1; int32 nanos = 2;',
    'google.protobuf.Duration': 'int64 seconds = 1; int32 nanos = 2;',
    'google.protobuf.Any': 'string type_url = 1; bytes value = 2;',
    'google.protobuf.Empty': '',
    'google.protobuf.FieldMask': 'repeated string paths = 1;',
    'google.protobuf.Struct': 'map<string, Value> fields = 1;',
    'google.protobuf.ListValue': 'repeated Value values = 1;',
    'google.protobuf.Value': `oneof kind { NullValue null_value = 1; double number_value = 2; string string_value = 3;
      bool bool_value = 4; Struct struct_value = 5; ListValue list_value = 6; }`,
    'google.type.Date': 'int32 year = 1; int32 month = 2; int32 day = 3;',
    'google.type.TimeOfDay': 'int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4;',
    'google.type.DateTime': `int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4; int32 minutes = 5;
      int32 seconds = 6; int32 nanos = 7;
      oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; }`,
    'google.type.TimeZone': 'string id = 1; string version = 2;',
    'google.type.Interval': 'google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2;',
    'google.type.Decimal': 'string value = 1;',
    'google.type.Money': 'string currency_code = 1; int64 units = 2; int32 nanos = 3;',
    'google.type.Fraction': 'int64 numerator = 1; int64 denominator = 2;',
    'google.type.LatLng': 'double latitude = 1; double longitude = 2;',
    'google.type.Color': 'float red = 1; float green = 2; float blue = 3; google.protobuf.FloatValue alpha = 4;',
    'google.type.Quaternion': 'double x = 1; double y = 2; double z = 3; double w = 4;',
    'google.type.Expr': 'string expression = 1; string title = 2; string description = 3; string location = 4;',
    'google.type.PhoneNumber': `message ShortCode { string region_code = 1; string number = 2; }
      oneof kind { string e164_number = 1; ShortCode short_code = 2; } string extension = 3;`,
    'google.type.PostalAddress': `int32 revision = 1; string region_code = 2; string language_code = 3;
      string postal_code = 4; string sorting_code = 5; string administrative_area = 6; string locality = 7;
      string sublocality = 8; repeated string address_lines = 9; repeated string recipients = 10;
      string organization = 11;`,
    'confluent.type.Decimal': 'bytes value = 1; uint32 precision = 2; int32 scale = 3;',
    'confluent.type.Variant': 'bytes metadata = 1; bytes value = 2;',
  }),
]

/** Their symbols are numbered from 0. */
export const BUILT_IN_ENUMS: [name: string, symbols: string][] = Object.entries({
  'google.protobuf.NullValue': 'NULL_VALUE',
  'google.type.DayOfWeek': 'DAY_OF_WEEK_UNSPECIFIED MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY',
  'google.type.Month':
    'MONTH_UNSPECIFIED JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER',
  'google.type.CalendarPeriod': 'CALENDAR_PERIOD_UNSPECIFIED DAY WEEK FORTNIGHT MONTH QUARTER HALF YEAR',
})
