from .formats.sources import Source as Source
from .formats.sources import Upload as Upload
from .layouts.headings import attribute_name as attribute_name
from .options import Choice as Choice
from .options import ReadOptions as ReadOptions
from .reader import Reading as Reading
from .reader import read as read
